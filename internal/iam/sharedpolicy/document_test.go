package sharedpolicy_test

import (
	"fmt"
	"testing"

	"stackhand/internal/iam/sharedpolicy"
)

const role = "arn:aws:iam::111122223333:role/app"

var ours = sharedpolicy.Statement{
	Sid: "Ours", Effect: "Allow", Action: []string{"ecr:BatchGetImage"},
	Principal: map[string][]string{"AWS": {"123456789012", role}},
}

func parse(t interface{ Fatal(...any) }, text string) *sharedpolicy.Document {
	doc, err := sharedpolicy.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestPutComparesByMeaning(t *testing.T) {
	const respelt = `"Action": "ecr:BatchGetImage", "Effect": "Allow", "Sid": "Ours", "Principal": {"AWS": ["` + role + `", "arn:aws:iam::123456789012:root"]}`
	for statements, wantChange := range map[string]bool{
		`{` + respelt + `}`:                      false,
		`[{` + respelt + `}, {` + respelt + `}]`: true,
		`{` + respelt + `, "Condition": {"Bool": {"aws:SecureTransport": true}}}`:                                 true,
		`{"Sid": "Ours", "Effect": "Allow", "Action": "ecr:BatchGetImage", "Principal": {"AWS": "` + role + `"}}`: true,
	} {
		doc := parse(t, `{"Statement": `+statements+`}`)
		if got := doc.Put(ours); got != wantChange || len(doc.Principals("Ours")) != 2 {
			t.Errorf("Put() on %s = %v, want %v; left %s", statements, got, wantChange, doc)
		}
	}
}

func TestDeletedPrincipals(t *testing.T) {
	doc := parse(t, `{"Statement": [
		{"Sid": "Ours1", "Principal": {"AWS": ["AROAONE", "123456789012"]}}, {"Sid": "Ours2", "Principal": {"AWS": "AIDATWO"}},
		{"Sid": "Theirs", "Principal": {"AWS": "AROATHREE"}}, {"Principal": {"AWS": "AROAFOUR"}}]}`)
	doc.DropDeleted("Ours")
	want := `{"Statement":[{"Principal":{"AWS":["123456789012"]},"Sid":"Ours1"},{"Sid":"Theirs","Principal":{"AWS":"AROATHREE"}},{"Principal":{"AWS":"AROAFOUR"}}]}`
	if doc.String() != want {
		t.Errorf("DropDeleted() left %s, want %s", doc, want)
	}
	want = "statement \"Theirs\" names the deleted principal AROATHREE: take it out of the policy\n" +
		"statement number 3 names the deleted principal AROAFOUR: take it out of the policy"
	if got := fmt.Sprint(doc.CheckDeleted()); got != want {
		t.Errorf("CheckDeleted() = %s, want %s", got, want)
	}
}
