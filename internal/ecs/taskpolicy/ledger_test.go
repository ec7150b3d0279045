package taskpolicy

import (
	"strings"
	"testing"

	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecs/taskaccess"
)

const (
	older Holder = "aaaaaaaa11111111"
	newer Holder = "aaaaaaaa22222222"

	// Every later release must understand this.
	overlapping = `{"Version":"2012-10-17","Statement":[` +
		`{"Sid":"Grant1Xaaaaaaaa11111111","Effect":"Allow","Action":["write"],"Resource":["disk"],"Condition":{"StringEquals":{"via":"door"}}},` +
		`{"Sid":"Grant2Xaaaaaaaa11111111Xaaaaaaaa22222222","Effect":"Allow","Action":["read"],"Resource":["a","b"]}]}`
)

func mustParse(t *testing.T, text string) *Ledger {
	t.Helper()
	l, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestSharedGrantsAreWrittenOnce(t *testing.T) {
	a, b := taskaccess.Grant{Action: "read", Resource: "a"}, taskaccess.Grant{Action: "read", Resource: "b"}
	write := taskaccess.Grant{Action: "write", Resource: "disk", When: taskaccess.Condition{Key: "via", Value: "door"}}
	l := &Ledger{Held: map[Holder][]taskaccess.Grant{older: {b, write, a, a}, newer: {a, b}}}
	if got := l.String(); got != overlapping {
		t.Errorf("policy = %s, want %s", got, overlapping)
	}
	respelt := strings.NewReplacer(`["write"]`, ` "write" `, `["a","b"]`, "[\n\"b\", \"a\"]").Replace(overlapping)
	if got := mustParse(t, respelt).String(); got != overlapping {
		t.Errorf("read back as %s, want %s", got, overlapping)
	}
}

func TestForeignStatementsLastAsLongAsAnyHolder(t *testing.T) {
	// It has the Sid that ours would get.
	const foreign = `{"Sid":"Grant1Xaaaaaaaa22222222","Effect":"Allow","Action":"x","NotResource":"y"}`
	l := mustParse(t, strings.TrimSuffix(overlapping, "]}")+","+foreign+"]}")
	l.Release(func(h Holder) bool { return h == older })
	want := `{"Version":"2012-10-17","Statement":[{"Sid":"Grant2Xaaaaaaaa22222222","Effect":"Allow","Action":["read"],"Resource":["a","b"]},` + foreign + "]}"
	if got := l.String(); got != want {
		t.Errorf("policy = %s, want %s", got, want)
	}
	if l.Release(func(Holder) bool { return true }); l.String() != "" {
		t.Errorf("left %s", l)
	}
}

func TestNameFitsIAM(t *testing.T) {
	if name := Name(stackrecord.ID{Name: strings.Repeat("s", 128)}); len(name) > 128 {
		t.Errorf("%s has %d characters", name, len(name))
	}
}
