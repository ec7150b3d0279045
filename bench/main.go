// Command bench measures the built programs against the sandbox, and prints
// the tables in docs/performance.md. It exits non-zero if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

// latency is the length of an AWS call, where a table does not say otherwise.
const latency = 50 * time.Millisecond

type table struct {
	name string
	run  func(*bench, context.Context) error
}

var tables = []table{
	{"emptying", (*bench).emptying},
	{"crowd", (*bench).crowd},
	{"functions", (*bench).functions},
	{"commands", (*bench).commands},
	{"plan", (*bench).plan},
	{"doctor", (*bench).doctor},
}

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
	for _, table := range tables {
		if strings.Contains(table.name, only) {
			fmt.Printf("\n## %s\n\n", table.name)
			if err := table.run(b, ctx); err != nil {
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
