//go:build integration

// Package dist_test checks what sam build and make dist produce.
package dist_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stackhand/internal/cfn/cfntemplate"
	"stackhand/internal/dev/rig"
)

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	if _, err := rig.Run(t.Context(), nil, name, args...); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// function is one of a template's functions.
type function struct {
	logicalID, name, architecture, codeURI string
	built                                  bool
}

func functions(t *testing.T, path string) []function {
	t.Helper()
	template, err := cfntemplate.Parse(string(read(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	var found []function
	for logicalID, resource := range template.Resources {
		if properties := resource.Map["Properties"].Map; resource.Map["Type"].Text == "AWS::Serverless::Function" {
			found = append(found, function{
				logicalID:    logicalID,
				name:         strings.TrimPrefix(properties["FunctionName"].Map["Fn::Sub"].Text, "${AWS::StackName}-"),
				architecture: template.Parameters["Architecture"].Map["Default"].Text,
				codeURI:      properties["CodeUri"].Text,
				built:        resource.Map["Metadata"].Kind != cfntemplate.Absent,
			})
		}
	}
	if len(found) != 7 {
		t.Fatalf("%s has %d functions, want 7", path, len(found))
	}
	return found
}

// checkBootstrap fails unless binary is the function's own, static, and for its architecture.
func checkBootstrap(t *testing.T, f function, binary []byte) {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		t.Fatalf("%s: %v", f.logicalID, err)
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		t.Fatalf("%s: %v", f.logicalID, err)
	}
	dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	machine := map[string]elf.Machine{"arm64": elf.EM_AARCH64, "x86_64": elf.EM_X86_64}[f.architecture]
	if info.Path != "stackhand/functions/"+f.name || file.Machine != machine || dynamic {
		t.Errorf("%s is %s for %s (dynamic: %v), want a static %s for %s", f.logicalID, info.Path, file.Machine, dynamic, f.name, f.architecture)
	}
	if bytes.Contains(binary, []byte("stackhand/internal/dev/sandbox")) {
		t.Errorf("%s holds the sandbox", f.logicalID)
	}
}

func TestBuildTargets(t *testing.T) {
	for _, f := range functions(t, rig.Path("template.yaml")) {
		dir := filepath.Join(t.TempDir(), "with space")
		run(t, "env", "-u", "ARCH", "-u", "MAKEFLAGS", "ARTIFACTS_DIR="+dir, "make", "build-"+f.logicalID)
		checkBootstrap(t, f, read(t, dir, "bootstrap"))

		f.architecture = "x86_64"
		run(t, "make", "build-"+f.logicalID, "ARCH=x86_64", "ARTIFACTS_DIR="+dir)
		checkBootstrap(t, f, read(t, dir, "bootstrap"))
	}
	if _, err := rig.Run(t.Context(), nil, "make", "build-RepairFunction", "ARCH=amd64", "ARTIFACTS_DIR="+t.TempDir()); !strings.Contains(fmt.Sprint(err), "arm64 or x86_64") {
		t.Errorf("make with ARCH=amd64 = %v, want a refusal", err)
	}
}

func TestDist(t *testing.T) {
	dist := t.TempDir()
	run(t, "make", "dist", "DIST="+dist, "VERSION=v1.2.3")
	sums := string(read(t, dist, "SHA256SUMS"))

	t.Run("the checksums cover every file", func(t *testing.T) {
		entries, _ := os.ReadDir(dist)
		for _, entry := range entries {
			line := fmt.Sprintf("%x  %s\n", sha256.Sum256(read(t, dist, entry.Name())), entry.Name())
			if entry.Name() != "SHA256SUMS" && !strings.Contains(sums, line) {
				t.Errorf("SHA256SUMS lacks %s", line)
			}
		}
		if len(entries) != 11 {
			t.Errorf("dist has %d files, want 11", len(entries))
		}
	})

	t.Run("the template points at the zips", func(t *testing.T) {
		template := filepath.Join(dist, "template.yaml")
		for _, f := range functions(t, template) {
			archive, err := zip.OpenReader(filepath.Join(dist, f.codeURI))
			if err != nil {
				t.Fatal(err)
			}
			binary, err := fs.ReadFile(archive, "bootstrap")
			if err != nil || archive.File[0].Mode() != 0o755 || f.built || archive.Close() != nil {
				t.Fatalf("%s: mode %s, needs a build: %v, error: %v", f.codeURI, archive.File[0].Mode(), f.built, err)
			}
			checkBootstrap(t, f, binary)
		}
		if err := rig.Lint(t.Context(), template); err != nil {
			t.Error(err)
		}
	})

	t.Run("the CLI runs outside the checkout", func(t *testing.T) {
		for arg, want := range map[string]string{"demo": "outcomes were right", "--version": "stackhand v1.2.3 ", "--help": "task-access"} {
			cmd := exec.CommandContext(t.Context(), "./stackhand", arg)
			cmd.Dir, cmd.Env = dist, []string{"AWS_EC2_METADATA_DISABLED=true"}
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
				t.Errorf("stackhand %s = %v:\n%s\nwant %q", arg, err, out, want)
			}
		}
	})

	t.Run("a clone builds the same bytes", func(t *testing.T) {
		// A snapshot, so that work that is not yet committed is in the clone too.
		snapshot, clone := t.TempDir(), t.TempDir()
		git := []string{"--git-dir=" + snapshot, "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
		run(t, "git", "init", "--bare", snapshot)
		run(t, "git", append(git, "add", "--all")...)
		run(t, "git", append(git, "commit", "--message=snapshot")...)
		run(t, "git", "clone", "file://"+snapshot, clone)
		run(t, "make", "-C", clone, "dist", "VERSION=v1.2.3")
		if got := string(read(t, clone, "dist", "SHA256SUMS")); got != sums {
			t.Errorf("the clone built:\n%s\nthe checkout built:\n%s", got, sums)
		}
	})
}
