package ecrautodelete_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/dev/sandbox"
)

// The histories here are beyond the sandbox's runner, so their events are written out.

var (
	updateStarts   = sandbox.StackEvent(stackName, types.StackStatusUpdateInProgress)
	updateFails    = sandbox.StackEvent(stackName, types.StackStatusUpdateFailed)
	rollbackStarts = sandbox.StackEvent(stackName, types.StackStatusUpdateRollbackInProgress)
	rollbackFails  = sandbox.StackEvent(stackName, types.StackStatusUpdateRollbackFailed)
)

func repoEvent(name, status string) sandbox.Event {
	return sandbox.Event{LogicalID: "Repo", Type: "AWS::ECR::Repository", PhysicalID: name, Status: status}
}

func (w *world) record(events ...sandbox.Event) {
	w.EditRecords(stackName, func(r *sandbox.Records) { r.Events = append(r.Events, events...) })
}

// CloudFormation starts a resource's dependents at CONFIGURATION_COMPLETE,
// while the resource is still CREATE_IN_PROGRESS.
func TestCreateWhileTheRepositoryStabilises(t *testing.T) {
	inWorld(t, sandbox.Quirks{}, func(w *world) {
		show := func(status string) func() {
			return func() { w.EditRecords(stackName, func(r *sandbox.Records) { repoEntry(r).Status = status }) }
		}
		w.onEvent("CREATE_IN_PROGRESS", show("CREATE_IN_PROGRESS"))
		w.onEvent("CREATE_COMPLETE", show("CREATE_COMPLETE"))
		w.deploy(web)
		if got := w.lastAnswer(); got.PhysicalID != "ecr-auto-delete:web:Delete:Delete" || got.Data["OnStackDelete"] != "delete" {
			t.Errorf("answer = %+v, want the repository's policies", got)
		}
		w.destroy()
		w.want("web", gone)
	})
}

func TestDeletionAfterAnUnfinishedUpdate(t *testing.T) {
	updated := repoEvent("web", "UPDATE_COMPLETE")
	runHistories(t, []history{{
		name: "it never touched the repository",
		run:  func(w *world) { w.deploy(web); w.record(updateStarts, rollbackStarts, rollbackFails); w.destroy() },
		want: map[string]fate{"web": gone},
	}, {
		name: "it updated the repository, with rollback disabled",
		run:  func(w *world) { w.deploy(web); w.record(updateStarts, updated, updateFails); w.destroy() },
		want: map[string]fate{"web": gone},
	}, {
		name: "its rollback restored the repository, and was continued in vain",
		run: func(w *world) {
			w.deploy(web)
			w.record(updateStarts, updated, rollbackStarts, updated, rollbackFails, rollbackStarts, rollbackFails)
			w.destroy()
		},
		want: map[string]fate{"web": gone},
	}, {
		name: "its template drops Retain, but it failed before it reached the repository",
		run: func(w *world) {
			w.deploy(shape{repository: "web", deletionPolicy: "Retain"})
			w.record(updateStarts, updateFails)
			w.EditRecords(stackName, func(r *sandbox.Records) { r.Template = web.template() })
			w.destroy()
		},
		want:   map[string]fate{"web": intact},
		reason: "in doubt",
	}, {
		name: "it added Retain, and its rollback failed before it reached the repository",
		run: func(w *world) {
			w.deploy(web)
			w.deploy(shape{repository: "web", deletionPolicy: "Retain"})
			w.record(updateStarts, updated, rollbackStarts, rollbackFails)
			w.EditRecords(stackName, func(r *sandbox.Records) { r.Template = web.template() })
			w.destroy()
		},
		want:   map[string]fate{"web": intact},
		reason: "in doubt",
	}, {
		name: "the name was someone else's, and the failed creation is being cleared away",
		run: func(w *world) {
			w.deploy(web)
			w.record(updateStarts, repoEvent("web", "CREATE_FAILED"), updateFails)
			w.editOnDelete(func(r *sandbox.Records) {
				repoEntry(r).Status = "DELETE_IN_PROGRESS"
				r.Events = append(r.Events, *repoEntry(r))
			})
			w.tryDestroy()
		},
		want:   map[string]fate{"web": intact},
		reason: "in doubt",
	}})
}

func TestUnusualUpdates(t *testing.T) {
	runHistories(t, []history{{
		name: "another repository is imported under the logical id of a retained one",
		run: func(w *world) {
			w.deploy(shape{repository: "web", deletionPolicy: "Retain"})
			w.deploy(shape{target: "web"})
			w.onEvent("UPDATE_IN_PROGRESS", func() {
				w.EditRecords(stackName, func(r *sandbox.Records) {
					created := slices.IndexFunc(r.Events, func(e sandbox.Event) bool { return e.PhysicalID == "api" })
					r.Events[created].Status = "IMPORT_COMPLETE"
				})
				w.record(repoEvent("api", "UPDATE_COMPLETE")) // an import ends by applying the stack's tags
			})
			w.deploy(api)
		},
		want:   map[string]fate{"web": intact, "api": intact},
		reason: "did not replace it",
	}, {
		name: "a second try rolls back, perhaps only to the end of the first, which created the repository",
		run: func(w *world) {
			w.deploy(nothing)
			w.Watch(func(_ string, e sandbox.Event) {
				if e.LogicalID == "Repo" && e.Status == "CREATE_COMPLETE" {
					w.record(updateFails, updateStarts)
				}
			})
			w.deployAndFail(web)
		},
		want:   map[string]fate{"web": intact},
		reason: "in doubt",
	}, {
		name: "the stack reports its progress twice in one try",
		run: func(w *world) {
			w.deploy(nothing)
			w.onEvent("CREATE_COMPLETE", func() { w.record(updateStarts) })
			w.deployAndFail(web)
		},
		want: map[string]fate{"web": gone},
	}})
}
