//go:build integration

// Package cdk_test type-checks and synthesises examples/cdk, and deploys the result in the sandbox.
package cdk_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/rig"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/ecrautodelete"
)

var compiled sync.Once

// node runs a compiled file of the app.
func node(t *testing.T, env []string, args ...string) {
	t.Helper()
	compiled.Do(func() {
		if _, err := rig.Run(t.Context(), nil, "npm", "run", "--prefix", "examples/cdk", "build"); err != nil {
			t.Fatal(err)
		}
	})
	env = append(env, "AWS_EC2_METADATA_DISABLED=true", "node")
	if _, err := rig.Run(t.Context(), nil, "env", append(env, args...)...); err != nil {
		t.Fatal(err)
	}
}

// synthesise returns the directory that holds the app's templates.
func synthesise(t *testing.T, repositoryName string) string {
	t.Helper()
	dir := t.TempDir()
	node(t, []string{"CDK_OUTDIR=" + dir, fmt.Sprintf(`CDK_CONTEXT_JSON={"repositoryName": %q}`, repositoryName)}, "examples/cdk/build/app.js")
	return dir
}

func template(t *testing.T, dir, stack string) string {
	t.Helper()
	body, err := os.ReadFile(filepath.Join(dir, stack+".template.json"))
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestConstructsRefuseTheNaturalMistakes(t *testing.T) {
	node(t, nil, "--test", "examples/cdk/build/mistakes.test.js")
}

func TestSynthesisedTemplatesPassLint(t *testing.T) {
	templates, err := filepath.Glob(filepath.Join(synthesise(t, "web"), "*.template.json"))
	if err != nil || len(templates) != 4 {
		t.Fatalf("templates = %v, %v; want 4", templates, err)
	}
	// CDK's own output draws warnings, such as for a DependsOn that a Ref implies.
	if err := rig.Lint(t.Context(), append([]string{"--non-zero-exit-code", "error", "--"}, templates...)...); err != nil {
		t.Error(err)
	}
}

func TestRegistrySurvivesARenameAndARollback(t *testing.T) {
	cloud := sandbox.New()
	settings := ecrautodelete.Settings{Settings: customresource.Settings{Transport: cloud}}
	cloud.Provide(ecrautodelete.Type, sandbox.Function{Handler: ecrautodelete.New(cloud.Config(), settings)})
	cloud.Watch(func(_ string, e sandbox.Event) {
		if count, exists := cloud.Images(e.PhysicalID); exists && count == 0 && (e.Status == "CREATE_COMPLETE" || e.Status == "UPDATE_COMPLETE") {
			cloud.PushBuildx(e.PhysicalID, 50)
		}
	})
	wantOnly := func(survivor string) {
		t.Helper()
		for _, name := range []string{"web", "api", "doomed"} {
			if count, exists := cloud.Images(name); exists != (name == survivor) || exists && count != 150 {
				t.Fatalf("%s: exists = %v with %d images; want only %q, with 150", name, exists, count, survivor)
			}
		}
	}

	for _, step := range []struct {
		name, failAt, survivor string
		err                    error
	}{
		{name: "web", survivor: "web"},
		{name: "api", survivor: "api"},
		{name: "doomed", failAt: sandbox.AtEnd, err: sandbox.ErrInjected, survivor: "api"},
	} {
		outputs, err := cloud.Deploy(t.Context(), sandbox.Deployment{
			Stack: "Registry", Template: template(t, synthesise(t, step.name), "Registry"), ChangeSet: true, FailAt: step.failAt,
		})
		if !errors.Is(err, step.err) || err == nil && outputs["OnStackDelete"] != "delete" {
			t.Fatalf("deploying %s = %v, %v", step.name, outputs, err)
		}
		wantOnly(step.survivor)
	}
	if err := cloud.Delete(t.Context(), sandbox.Deletion{Stack: "Registry"}); err != nil {
		t.Fatal(err)
	}
	wantOnly("")
}
