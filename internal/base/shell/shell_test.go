package shell_test

import (
	"testing"

	"stackhand/internal/base/shell"
)

func TestCommand(t *testing.T) {
	for word, want := range map[string]string{
		"a/b:c=d": "a/b:c=d", "": "''", "a b": "'a b'", "a$(b)c": "'a$(b)c'", "it's": `'it'\''s'`, "a\nb": `$'a\012b'`, "a\xffb": `$'a\377b'`,
	} {
		if got := shell.Command("echo", word); got != "echo "+want {
			t.Errorf("Command(echo, %q) = %s, want echo %s", word, got, want)
		}
	}
}
