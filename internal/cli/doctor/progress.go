package doctor

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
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
	cfg = aroundEachCall(cfg, "stackhand.Progress", func(call func()) {
		waiting.Add(1)
		call()
		waiting.Add(-1)
		done.Add(1)
	})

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
