package customresource_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/cfn/customresource"
)

// The work never ends here, so every request must fail, once and in time.
func TestOneTimelyAnswerWhateverTheTimeouts(t *testing.T) {
	faults := map[string]func(w *world){
		"no fault":          func(*world) {},
		"hung records":      func(w *world) { w.Hang("cloudformation:") },
		"throttled records": func(w *world) { w.Throttle("cloudformation:", 0) },
		"a hung hop":        func(w *world) { w.Hang("lambda:") },
		"a throttled hop":   func(w *world) { w.Throttle("lambda:", 0) },
	}
	for name, inject := range faults {
		for _, timeout := range []time.Duration{3 * time.Second, 29 * time.Second, 15 * time.Minute} {
			for _, serviceTimeout := range []time.Duration{2 * time.Second, 30 * time.Second, 1000 * time.Second} {
				t.Run(fmt.Sprint(name, " ", timeout, " ", serviceTimeout), func(t *testing.T) {
					inWorld(t, func(w *world) {
						w.provide(customresource.Settings{}, timeout)
						inject(w)
						w.waitFor(24 * time.Hour)
						w.ask(widgetRequest(cfn.RequestDelete, fmt.Sprintf(`{"ServiceTimeout": %.0f}`, serviceTimeout.Seconds())))
						if x := w.want(cfn.StatusFailed, "widget:old", ""); x.Took >= serviceTimeout {
							t.Errorf("answered after %s", x.Took)
						}
					})
				})
			}
		}
	}
}
