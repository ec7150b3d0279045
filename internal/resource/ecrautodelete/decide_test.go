package ecrautodelete_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/ecrautodelete"
)

type history struct {
	name string
	run  func(w *world)
	want map[string]fate
	// reason is part of the last answer's.
	reason string
}

func runHistories(t *testing.T, histories []history) {
	t.Helper()
	for _, h := range histories {
		t.Run(h.name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				h.run(w)
				for name, want := range h.want {
					w.want(name, want)
				}
				w.wantLast(cfn.StatusSuccess, h.reason)
			})
		})
	}
}

var (
	web     = shape{repository: "web"}
	api     = shape{repository: "api"}
	nothing = shape{cleaner: "-"}
)

func deleteRequest(id string) sandbox.Request {
	return sandbox.Request{
		RequestType: cfn.RequestDelete, ResourceType: ecrautodelete.Type, Stack: stackName, LogicalID: "Cleaner",
		PhysicalID: id, Properties: `{"RepositoryName": "web"}`,
	}
}

// locally sends a Delete as sam local invoke would, with no such stack.
func (w *world) locally() {
	w.provide(ecrautodelete.Settings{Settings: customresource.Settings{Local: true}}, 0)
	if _, err := w.Send(w.ctx, deleteRequest("ecr-auto-delete:web:Unknown:Unknown")); err != nil {
		w.t.Fatal(err)
	}
}

// editRepoEvents rewrites the repository's events just before our Delete is sent.
func (w *world) editRepoEvents(edit func(e *sandbox.Event)) {
	w.editOnDelete(func(r *sandbox.Records) {
		for i := range r.Events {
			if r.Events[i].LogicalID == "Repo" {
				edit(&r.Events[i])
			}
		}
	})
}

func (w *world) editOnDelete(edit func(r *sandbox.Records)) {
	w.onEvent("DELETE_IN_PROGRESS", func() { w.EditRecords(stackName, edit) })
}

func repoEntry(r *sandbox.Records) *sandbox.Event {
	return &r.Resources[slices.IndexFunc(r.Resources, func(e sandbox.Event) bool { return e.LogicalID == "Repo" })]
}

// tryDestroy is for histories in which the repository, being kept full, stops the deletion.
func (w *world) tryDestroy() { _ = w.Delete(w.ctx, sandbox.Deletion{Stack: stackName}) }

func TestDecisionTable(t *testing.T) {
	runHistories(t, []history{{
		name:   "the repository is missing",
		run:    func(w *world) { w.deploy(web); w.RemoveRepository("web"); w.destroy() },
		want:   map[string]fate{"web": gone},
		reason: `repository "web" does not exist`,
	}, {
		name:   "stack deletion, with no policy",
		run:    func(w *world) { w.deploy(web); w.destroy() },
		want:   map[string]fate{"web": gone},
		reason: `deleted 3 images from "web": the stack is being deleted`,
	}, {
		name: "stack deletion, after Retain was changed to Delete",
		run: func(w *world) {
			w.deploy(shape{repository: "web", deletionPolicy: "Retain"})
			w.deploy(shape{repository: "web", deletionPolicy: "Delete", replacePolicy: "Retain"})
			w.destroy()
		},
		want: map[string]fate{"web": gone},
	}, {
		name:   "stack deletion, with the consent tag",
		run:    func(w *world) { w.outsider("web", stackName); w.deploy(shape{target: "web"}); w.destroy() },
		want:   map[string]fate{"web": emptied},
		reason: "tag names it",
	}, {
		name:   "a create rolls back",
		run:    func(w *world) { w.deployAndFail(web) },
		want:   map[string]fate{"web": gone},
		reason: "rolling back",
	}, {
		name: "a create rolls back, with RetainExceptOnCreate",
		run:  func(w *world) { w.deployAndFail(shape{repository: "web", deletionPolicy: "RetainExceptOnCreate"}) },
		want: map[string]fate{"web": gone},
	}, {
		name: "a create rolls back, with Retain and the RetainExceptOnCreate flag",
		run: func(w *world) {
			w.deployWith(shape{repository: "web", deletionPolicy: "Retain"}, sandbox.Deployment{FailAt: sandbox.AtEnd, RetainExceptOnCreate: true})
		},
		want: map[string]fate{"web": gone},
	}, {
		name: "an update that added the repository rolls back",
		run:  func(w *world) { w.deploy(nothing); w.deployAndFail(shape{repository: "web", replacePolicy: "Retain"}) },
		want: map[string]fate{"web": gone},
	}, {
		name: "a rename rolls back",
		run:  func(w *world) { w.deploy(web); w.deployAndFail(api) },
		want: map[string]fate{"web": intact, "api": gone},
	}, {
		name: "the same rename rolls back twice, and then succeeds",
		run: func(w *world) {
			w.deploy(web)
			w.deployAndFail(api)
			w.deployAndFail(api)
			w.want("api", gone)
			w.want("web", intact)
			w.deploy(api)
		},
		want: map[string]fate{"web": gone, "api": intact},
	}, {
		name:   "a rename",
		run:    func(w *world) { w.deploy(web); w.deploy(shape{repository: "api", deletionPolicy: "Retain"}) },
		want:   map[string]fate{"web": gone, "api": intact},
		reason: "this update replaced the repository",
	}, {
		name: "a rename, with the old name pages back in the events",
		run: func(w *world) {
			w.deploy(web)
			for range 120 {
				w.deploy(web)
			}
			w.deploy(api)
		},
		want: map[string]fate{"web": gone, "api": intact},
	}, {
		name: "a rename and back",
		run:  func(w *world) { w.deploy(web); w.deploy(api); w.deploy(web) },
		want: map[string]fate{"web": intact, "api": gone},
	}, {
		name: "a change set removes the repository",
		run: func(w *world) {
			w.deploy(web)
			time.Sleep(time.Minute)
			w.deployWith(nothing, sandbox.Deployment{ChangeSet: true})
		},
		want:   map[string]fate{"web": gone},
		reason: "this change set removes the repository",
	}, {
		name:   "a local run, with the consent tag",
		run:    func(w *world) { w.outsider("web", stackName); w.locally() },
		want:   map[string]fate{"web": emptied},
		reason: "local run",
	}})
}

func TestAnythingElseKeepsTheImages(t *testing.T) {
	kept := map[string]fate{"web": intact}
	bothKept := map[string]fate{"web": intact, "api": intact}
	viaChangeSet := sandbox.Deployment{ChangeSet: true}
	runHistories(t, []history{{
		name:   "only the custom resource is removed",
		run:    func(w *world) { w.deploy(web); w.deployWith(shape{repository: "web", cleaner: "-"}, viaChangeSet) },
		want:   kept,
		reason: "the stack still lists it",
	}, {
		name:   "only the custom resource is renamed",
		run:    func(w *world) { w.deploy(web); w.deploy(shape{repository: "web", cleaner: "Janitor"}) },
		want:   kept,
		reason: "the stack still lists it",
	}, {
		name:   "only the custom resource is added, and rolled back",
		run:    func(w *world) { w.deploy(shape{repository: "web", cleaner: "-"}); w.deployAndFail(web) },
		want:   kept,
		reason: "did not create it",
	}, {
		name: "DeletionPolicy is Retain, even with the consent tag",
		run: func(w *world) {
			w.deploy(web)
			w.deploy(shape{repository: "web, Tags: [{Key: 'stackhand:auto-delete-images', Value: shop}]", deletionPolicy: "Retain"})
			w.destroy()
		},
		want:   kept,
		reason: "its policy is Retain",
	}, {
		name: "DeletionPolicy is RetainExceptOnCreate, outside a rollback",
		run: func(w *world) {
			w.deploy(shape{repository: "web", deletionPolicy: "RetainExceptOnCreate"})
			w.destroy()
		},
		want:   kept,
		reason: "its policy is RetainExceptOnCreate",
	}, {
		name: "UpdateReplacePolicy is Retain",
		run:  func(w *world) { w.deploy(web); w.deploy(shape{repository: "api", replacePolicy: "Retain"}) },
		want: bothKept,
	}, {
		name: "a create rolls back, with Retain",
		run:  func(w *world) { w.deployAndFail(shape{repository: "web", deletionPolicy: "Retain"}) },
		want: kept,
	}, {
		name: "an update that added a retained repository rolls back",
		run:  func(w *world) { w.deploy(nothing); w.deployAndFail(shape{repository: "web", deletionPolicy: "Retain"}) },
		want: kept,
	}, {
		name: "a rename rolls back, and only the failed template said DeletionPolicy Retain",
		run:  func(w *world) { w.deploy(web); w.deployAndFail(shape{repository: "api", deletionPolicy: "Retain"}) },
		want: bothKept,
	}, {
		name: "a rename rolls back, and only the failed template said UpdateReplacePolicy Retain",
		run:  func(w *world) { w.deploy(web); w.deployAndFail(shape{repository: "api", replacePolicy: "Retain"}) },
		want: bothKept,
	}, {
		name: "a rename rolls back, and only the old template said Retain",
		run:  func(w *world) { w.deploy(shape{repository: "web", deletionPolicy: "Retain"}); w.deployAndFail(api) },
		want: bothKept,
	}, {
		name: "a rename rolls back, but the rollback skips the repository",
		run: func(w *world) {
			w.deploy(web)
			w.editOnDelete(func(r *sandbox.Records) { repoEntry(r).PhysicalID = "api" })
			w.deployAndFail(api)
		},
		want: bothKept,
	}, {
		name: "an update that was tried again, perhaps with other policies, rolls back",
		run: func(w *world) {
			w.deploy(nothing)
			w.onEvent("CREATE_COMPLETE", func() { w.record(updateFails, updateStarts) })
			w.deployAndFail(web)
		},
		want:   kept,
		reason: "in doubt",
	}, {
		name: "a rollback hears a duplicate from an earlier rename, which did not retain",
		run: func(w *world) {
			w.deploy(web)
			w.onEvent("DELETE_IN_PROGRESS", func() { _, _ = w.Send(w.ctx, deleteRequest("ecr-auto-delete:api:Delete:Delete")) })
			w.deployAndFail(shape{repository: "api", deletionPolicy: "Retain", replacePolicy: "Retain"})
		},
		want: bothKept,
	}, {
		name: "an import rolls back",
		run: func(w *world) {
			w.deploy(nothing)
			w.editRepoEvents(func(e *sandbox.Event) {
				if e.Status == "CREATE_IN_PROGRESS" {
					e.Status = "IMPORT_COMPLETE"
				}
			})
			w.deployAndFail(web)
		},
		want:   kept,
		reason: "did not create it",
	}, {
		name: "an earlier update retained the repository",
		run: func(w *world) {
			w.deploy(web)
			w.deploy(shape{repository: "api", replacePolicy: "Retain", target: "web"})
			w.deploy(shape{repository: "third", target: "!Ref Repo"})
		},
		want:   kept,
		reason: "did not replace it",
	}, {
		name: "the name now points elsewhere",
		run: func(w *world) {
			w.outsider("web", stackName)
			w.outsider("api", stackName)
			w.deploy(shape{target: "web"})
			w.deployWith(shape{target: "api"}, viaChangeSet)
		},
		want: bothKept,
	}, {
		name:   "the repository is removed with no change set",
		run:    func(w *world) { w.deploy(web); w.deploy(nothing) },
		want:   kept,
		reason: `kept the images in "web"`,
	}, {
		name: "a change set removes a retained repository",
		run: func(w *world) {
			w.deploy(shape{repository: "web", deletionPolicy: "Retain"})
			w.deployWith(nothing, viaChangeSet)
		},
		want:   kept,
		reason: `kept the images in "web"`,
	}, {
		name: "the stack's change set belongs to an earlier update",
		run: func(w *world) {
			w.deploy(web)
			w.editOnDelete(func(r *sandbox.Records) {
				r.ChangeSet.Status, r.ChangeSet.Created = types.ExecutionStatusExecuteComplete, time.Now().Add(-time.Hour)
			})
			w.deployWith(nothing, viaChangeSet)
		},
		want: kept,
	}, {
		name: "the policy depends on a masked parameter",
		run: func(w *world) {
			w.deploy(shape{
				repository: "web", deletionPolicy: "!If [Prod, Retain, Delete]",
				preamble: "Parameters: {Stage: {Type: String, NoEcho: true, Default: prod}}\nConditions: {Prod: !Equals [!Ref Stage, prod]}",
			})
			w.destroy()
		},
		want:   kept,
		reason: "cannot be evaluated",
	}, {
		name: "the policy depends on a parameter from SSM",
		run: func(w *world) {
			w.deploy(shape{
				repository: "web", deletionPolicy: "!If [Prod, Retain, Delete]",
				preamble: "Parameters: {Stage: {Type: String, Default: prod}}\nConditions: {Prod: !Equals [!Ref Stage, prod]}",
			})
			w.editOnDelete(func(r *sandbox.Records) {
				r.Parameters = []sandbox.Parameter{{Key: "Stage", Value: "/stage", Resolved: "prod"}}
			})
			w.destroy()
		},
		want:   kept,
		reason: "its policy is Retain",
	}, {
		name: "the template cannot be parsed",
		run: func(w *world) {
			w.deploy(web)
			w.editOnDelete(func(r *sandbox.Records) { r.Template = "{" })
			w.tryDestroy()
		},
		want:   kept,
		reason: "cannot be evaluated",
	}, {
		name: "the deletion is forced",
		run: func(w *world) {
			w.deploy(web)
			w.editOnDelete(func(r *sandbox.Records) { r.Forced = true })
			w.tryDestroy()
		},
		want:   kept,
		reason: "forced",
	}, {
		name: "the repository's deletion was skipped",
		run: func(w *world) {
			w.deploy(web)
			w.editOnDelete(func(r *sandbox.Records) {
				r.Events = append(r.Events, sandbox.Event{LogicalID: "Repo", Type: "AWS::ECR::Repository", Status: "DELETE_SKIPPED"})
			})
			w.tryDestroy()
		},
		want:   kept,
		reason: "skipped",
	}, {
		name: "the stack failed to create a repository of that name",
		run: func(w *world) {
			w.deploy(web)
			w.editOnDelete(func(r *sandbox.Records) { repoEntry(r).Status = "CREATE_FAILED" })
			w.tryDestroy()
		},
		want:   kept,
		reason: "does not own it",
	}, {
		name:   "a create with the consent tag rolls back",
		run:    func(w *world) { w.outsider("web", stackName); w.deployAndFail(shape{target: "web"}) },
		want:   kept,
		reason: "did not create it",
	}, {
		name: "a create with the consent tag fails, with OnFailure=DELETE",
		run: func(w *world) {
			w.outsider("web", stackName)
			w.editOnDelete(func(r *sandbox.Records) { r.Status = types.StackStatusDeleteInProgress })
			w.deployAndFail(shape{target: "web"})
		},
		want:   kept,
		reason: "never finished being created",
	}, {
		name: "the consent tag now names another stack",
		run: func(w *world) {
			w.outsider("web", stackName)
			w.deploy(shape{target: "web"})
			w.RemoveRepository("web")
			w.outsider("web", "shop2")
			w.destroy()
		},
		want:   kept,
		reason: "does not name the stack",
	}, {
		name: "a local run, without the consent tag",
		run:  func(w *world) { w.outsider("web", "other"); w.locally() },
		want: kept,
	}})
}

func TestUnreadableRecordsKeepTheImagesAndNameTheCall(t *testing.T) {
	for _, call := range []string{"DescribeStacks", "DescribeStackEvents", "ListStackResources", "GetTemplate", "DescribeChangeSet"} {
		t.Run(call, func(t *testing.T) {
			inWorld(t, sandbox.Quirks{}, func(w *world) {
				w.deploy(web)
				w.Deny("cloudformation:" + call)
				w.deployWith(nothing, sandbox.Deployment{ChangeSet: true})
				w.want("web", intact)
				w.wantLast(cfn.StatusFailed, "cloudformation:"+call+" on "+sandbox.StackID(stackName)+": AccessDenied")
			})
		})
	}
}

func TestAccessDeniedIsNotMissing(t *testing.T) {
	for _, call := range []string{"ecr:DescribeImages", "ecr:BatchDeleteImage"} {
		t.Run(call, func(t *testing.T) {
			inWorld(t, sandbox.Quirks{}, func(w *world) {
				w.deploy(web)
				w.Deny(call)
				w.tryDestroy()
				w.wantLast(cfn.StatusFailed, call+" on "+sandbox.RepositoryARN("web")+": AccessDeniedException")
			})
		})
	}
}
