// Command bench measures the built programs against the sandbox, and prints
// the tables in docs/performance.md. It exits non-zero if a target is missed.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"stackhand/internal/rig"
	"stackhand/internal/sandbox"
)

// latency is the length of an AWS call, where a table does not say otherwise.
const latency = 50 * time.Millisecond

func main() {
	only := flag.String("only", "", "run only the tables whose name has this in it")
	quick := flag.Bool("quick", false, "leave out CDK's three minutes on 100,000 images")
	flag.Parse()
	if err := run(context.Background(), *only, *quick); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only string, quick bool) error {
	dir, err := os.MkdirTemp("", "stackhand-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	b := &bench{dir: dir, quick: quick}

	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, table := range []struct {
		name string
		run  func(context.Context) error
	}{
		{name: "emptying", run: b.emptying},
	} {
		if strings.Contains(table.name, only) {
			fmt.Printf("\n## %s\n\n", table.name)
			if err := table.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", table.name, err)
			}
		}
	}
	return errors.Join(b.missed...)
}

type bench struct {
	// dir holds the built programs.
	dir    string
	quick  bool
	missed []error
}

// target prints a ratio beside the least that it should be.
func (b *bench) target(what string, got, least float64) {
	verdict := "met"
	if got < least {
		verdict = "MISSED"
		b.missed = append(b.missed, fmt.Errorf("missed: %s is %.2f, under %g", what, got, least))
	}
	fmt.Printf("- %s: %.2f (target %g, %s)\n", what, got, least, verdict)
}

// sample is what one request cost, from the start of its process to its answer.
type sample struct {
	took   time.Duration
	memory int64
	calls  int
	answer sandbox.Answer
}

func (s sample) String() string {
	return fmt.Sprintf("%s | %d | %.0f MB", duration(s.took), s.calls, float64(s.memory)/(1<<20))
}

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// measure has a new process serve one request that CloudFormation is waiting for.
func measure(ctx context.Context, cloud *sandbox.Cloud, process rig.Process, req sandbox.Request) (sample, error) {
	var s sample
	process.Env = append(cloud.Environment(), process.Env...)
	process.Ended = func(i rig.Invocation) { s.took, s.memory = i.Took, i.PeakMemory }
	x, err := cloud.Prepare(req)
	if err != nil {
		return s, err
	}
	before := cloud.Calls("")
	runtime.GC() // or the sandbox may spend the run collecting its own set-up
	if _, err := process.Invoke(ctx, x.Event); err != nil {
		return s, err
	}
	s.calls = cloud.Calls("") - before
	s.answer, err = cloud.Await(ctx, x)
	return s, err
}

// median returns the middle one, by time, of n samples.
func median(n int, take func() (sample, error)) (sample, error) {
	samples := make([]sample, n)
	for i := range samples {
		var err error
		if samples[i], err = take(); err != nil {
			return sample{}, err
		}
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.took, b.took) })
	return samples[n/2], nil
}
