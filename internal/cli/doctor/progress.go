package doctor

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/term"
)

const (
	redrawEvery = 100 * time.Millisecond
	clearLine   = "\r\x1b[K"
)

// ShowProgress counts cfg's calls on one line of w, if w is a terminal. stop clears the line.
func ShowProgress(cfg aws.Config, w io.Writer) (_ aws.Config, stop func()) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return cfg, func() {}
	}
	return countCalls(cfg, w)
}

func countCalls(cfg aws.Config, w io.Writer) (_ aws.Config, stop func()) {
	var done, waiting atomic.Int64
	counter := middleware.InitializeMiddlewareFunc("stackhand.Progress",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			waiting.Add(1)
			defer done.Add(1)
			defer waiting.Add(-1)
			return next.HandleInitialize(ctx, in)
		})
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error { return stack.Initialize.Add(counter, middleware.Before) })

	var drawing sync.WaitGroup
	stopped := make(chan struct{})
	drawing.Go(func() {
		for ticks := time.Tick(redrawEvery); ; {
			select {
			case <-ticks:
				_, _ = fmt.Fprintf(w, clearLine+"Asking AWS: %d answered, %d waiting", done.Load(), waiting.Load())
			case <-stopped:
				_, _ = io.WriteString(w, clearLine)
				return
			}
		}
	})
	return cfg, func() {
		close(stopped)
		drawing.Wait()
	}
}
