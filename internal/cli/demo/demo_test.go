package demo

import (
	"bytes"
	"strings"
	"testing"
)

func TestAWrongOutcomeIsShownAndCounted(t *testing.T) {
	var out bytes.Buffer
	n := &narrator{out: &out}
	n.check("web", "is gone", "is gone")
	n.check("api", "is gone", "holds 3 images")
	if len(n.wrong) != 1 || !strings.Contains(out.String(), "WRONG: api is gone (expected: holds 3 images)") {
		t.Errorf("wrong = %v after:\n%s", n.wrong, &out)
	}
}
