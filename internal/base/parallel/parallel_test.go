package parallel_test

import (
	"context"
	"errors"
	"testing"

	"stackhand/internal/base/parallel"
)

func TestEachFinishesEveryItemWhateverTheOthersDo(t *testing.T) {
	var finished []string
	err := parallel.Each(t.Context(), 1, []string{"fails", "panics", "works"}, func(ctx context.Context, item string) error {
		switch item {
		case "fails":
			return errors.New("refused")
		case "panics":
			panic("slipped")
		}
		finished = append(finished, item)
		return ctx.Err()
	})
	if want := "refused\ninternal error (panic): slipped"; err == nil || err.Error() != want {
		t.Errorf("got error %q, want %q", err, want)
	}
	if len(finished) != 1 {
		t.Errorf("finished %q, want the item that works", finished)
	}
}
