package taskfile_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"stackhand/internal/cli/taskfile"
	"stackhand/internal/ecs/taskaccess"
)

// hostile maps the inputs that would take long or take much memory to part of their refusal.
func hostile() map[string]string {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 25 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	long := strings.Repeat("x", 130_000)
	return map[string]string{
		laughs: "once its aliases are expanded",
		"a: &a " + long + "\nb: [" + strings.Repeat("*a, ", 20_000) + "]": "once its aliases are expanded",
		"a: &a [*a]":                                 "levels deep",
		strings.Repeat("[", 500_000):                 "levels deep",
		"a: " + strings.Repeat("[", 500_000):         "levels deep",
		strings.Repeat("- ", 100) + "a":              "levels deep",
		strings.Repeat("a: b\n", 1999):               "already defined",
		`[{"image": "` + long + `"}]`:                "has 130000 characters",
		`[` + strings.Repeat("{},", 300_000) + `{}]`: "far more than any task definition",
		`[{"name": "` + long + `", "image": "a", "secrets": [` + strings.Repeat(`{"valueFrom":"a"},`, 7000) + `{}]}]`: "containerDefinitions[0].name has 130000 characters",
		`[{"name": "` + long[:256] + `", "image": "a"}]`:                                                              "the name of container 1 has 256 characters, and ECS allows 255",
	}
}

func TestHostileInputIsRefusedInLittleMemory(t *testing.T) {
	for text, want := range hostile() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := taskfile.Read(strings.NewReader(text), home)
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; !strings.Contains(fmt.Sprint(err), want) || used > 100 {
			t.Errorf("%.40q took %d MiB, with the error %.200v, want %q", text, used, err, want)
		}
	}
}

func BenchmarkHostileInput(b *testing.B) {
	for text := range hostile() {
		b.Run(fmt.Sprintf("%.12s", text), func(b *testing.B) {
			for b.Loop() {
				_, _ = taskfile.Read(strings.NewReader(text), home)
			}
		})
	}
}

// Whatever is read can be derived, and no placeholder gets into a grant.
func FuzzRead(f *testing.F) {
	f.Add(containers)
	f.Add(`{"executionRoleArn": "arn:aws:iam::<id>:role/a", "containerDefinitions": [{"cpu": ${cpu}, "image": "ID.dkr.ecr.{{ env "R" }}.amazonaws.com/a:$T", "secrets": ${X}}]}`)
	f.Add("- &a {image: fluent-bit, environment: [{name: aws_fluent_bit_init_s3_1, value: !Sub x}]}\n- <<: *a\n  secrets: [{valueFrom: 'arn:aws:ssm:R:A:parameter/${P}'}]")
	f.Add(`{"containerDefinitions": [{"image": "a", "logConfiguration": {"logDriver": "awslogs", "options": #{O}}}], "volumes": [{"efsVolumeConfiguration": {"fileSystemId": "fs-xxxx"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		values := home
		values.Set = map[string]string{"X": `[{"valueFrom": "${X}"}]`}
		file, err := taskfile.Read(strings.NewReader(text), values)
		if err != nil {
			return
		}
		access := taskaccess.Derive(file.Definition, taskaccess.Options{Account: home.Account, Region: home.Region, Placeholders: taskfile.Placeholders}, nil)
		for _, p := range access.Policies {
			for g := range p.Grants {
				if strings.Contains(g.Resource, "${$}{P}") {
					t.Errorf("granted %s", g.Resource)
				}
			}
		}
	})
}
