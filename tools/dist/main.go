// Command dist writes the files that deploy the provider with no Go toolchain.
// The same commit and tool versions give the same bytes. Run it with
// `make dist`, or with `make release` for every form.
package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const samconfig = `version = 0.1

[default.deploy.parameters]
stack_name = "stackhand"
capabilities = "CAPABILITY_IAM"
resolve_s3 = true
fail_on_empty_changeset = false
parameter_overrides = "Architecture=%s"
`

// A distribution is the files built so far.
type distribution struct {
	arch    string
	scratch string            // a directory for what the tools write
	files   map[string][]byte // by path in the output directory
	zips    map[string]string // each function's zip in files, by logical id
}

func main() {
	arch := flag.String("arch", "", "the functions' architecture")
	out := flag.String("out", "", "the directory to write")
	release := flag.Bool("release", false, "also write stackset.yaml and the npm package")
	platforms := flag.String("platforms", "", "more platforms to build the CLI for, like \"linux/amd64 darwin/arm64\"")
	flag.Parse()
	if err := run(context.Background(), *arch, *out, *release, strings.Fields(*platforms)); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, arch, out string, release bool, platforms []string) error {
	scratch, err := os.MkdirTemp("", "stackhand-dist")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	d := &distribution{arch: arch, scratch: scratch, files: map[string][]byte{}}
	if d.files["LICENSE"], err = os.ReadFile("LICENSE"); err != nil {
		return err
	}
	if err := d.addProvider(ctx); err != nil {
		return err
	}
	if release {
		if err := d.addRelease(ctx); err != nil {
			return err
		}
	}
	if err := d.addCLIs(ctx, platforms); err != nil {
		return err
	}

	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(d.files[name]), name)
	}
	d.files["SHA256SUMS"] = sums
	fmt.Printf("%s", sums)
	return write(out, d.files)
}

// addProvider adds a zip for each function, and what SAM needs to deploy them.
func (d *distribution) addProvider(ctx context.Context) (err error) {
	if d.files["template.yaml"], d.zips, err = packagedTemplate(d.arch); err != nil {
		return err
	}
	d.files["samconfig.toml"] = fmt.Appendf(nil, samconfig, d.arch)
	for logicalID, name := range d.zips {
		binary, err := d.build(ctx, "build-"+logicalID, "ARCH="+d.arch, "ARTIFACTS_DIR="+d.scratch)
		if err != nil {
			return err
		}
		if d.files[name], err = zipped(binary); err != nil {
			return err
		}
	}
	return nil
}

// addCLIs adds the CLI for this machine, and for each platform.
func (d *distribution) addCLIs(ctx context.Context, platforms []string) (err error) {
	variables := map[string][]string{"stackhand": nil}
	for _, platform := range platforms {
		goos, goarch, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("the platform %q is not like linux/amd64", platform)
		}
		name := "stackhand-" + goos + "-" + goarch
		if goos == "windows" {
			name += ".exe"
		}
		variables[name] = []string{"GOOS=" + goos, "GOARCH=" + goarch}
	}
	for name, platform := range variables {
		if d.files[name], err = d.build(ctx, "binary", append(platform, "PACKAGE=./cmd/stackhand", "OUTPUT="+d.built())...); err != nil {
			return err
		}
	}
	return nil
}

// built is where make is told to put a binary.
func (d *distribution) built() string { return filepath.Join(d.scratch, "bootstrap") }

// build runs make, and returns the binary that it writes.
func (d *distribution) build(ctx context.Context, target string, variables ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "make", append([]string{"--silent", target}, variables...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("make %s: %w", target, err)
	}
	return os.ReadFile(d.built())
}

func zipped(bootstrap []byte) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	header := &zip.FileHeader{Name: "bootstrap", Method: zip.Deflate, Modified: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(0o755)
	file, err := w.CreateHeader(header)
	if err == nil {
		_, err = file.Write(bootstrap)
	}
	if err == nil {
		err = w.Close()
	}
	return archive.Bytes(), err
}

// write puts the files in dir. Only the CLIs are executable.
func write(dir string, files map[string][]byte) error {
	for name, content := range files {
		mode := fs.FileMode(0o644)
		if extension := path.Ext(name); strings.HasPrefix(name, "stackhand") && (extension == "" || extension == ".exe") {
			mode = 0o755
		}
		target := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(target, content, mode); err != nil {
			return err
		}
	}
	return nil
}
