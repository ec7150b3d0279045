package lightsailtest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"stackhand/examples"
	"stackhand/internal/dev/sandbox"
)

const (
	repositoryType = "AWS::ECR::Repository"
	serviceType    = "AWS::Lightsail::Container"
)

// runRepair delivers the event for an update of the repository or service "web".
func (w *world) runRepair(resourceType string) error {
	_, err := w.repair.Invoke(w.ctx, sandbox.StatusChange("any", sandbox.Event{Type: resourceType, PhysicalID: "web", Status: "UPDATE_COMPLETE"}))
	return err
}

func TestRepairRestoresWipedStatements(t *testing.T) {
	bothWays(t, func(w *world) {
		w.deploys(stackOf(grant("A", "web", appRole), grant("B", "web", batchRole)))
		w.SetPolicy("web", theirs)
		w.must(w.runRepair(repositoryType))
		w.must(w.runRepair(repositoryType))
		want(w, "the grants", w.granted("web", "A")+" "+w.granted("web", "B"), appRole+" "+batchRole)
		w.contains(w.Policy("web"), "Theirs")
		want(w, "writes", w.writes(), 3)
	})
}

// wipeGrants grants a puller role from so many stacks, so many times each, and wipes the policy.
func (w *world) wipeGrants(stacks, each int) {
	w.CreateService("web")
	roleARN := w.SwitchPuller("web", true)
	for i := range stacks * each {
		req := grant(fmt.Sprint("Grant", i), "web", roleARN)
		req.Stack = fmt.Sprint("stack", i%stacks)
		w.succeeds(req)
	}
	w.SetPolicy("web", theirs)
}

func TestRepairReadsEachThingOnceAndWritesOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wipeGrants(3, 10)
		for action, calls := range map[string]int{
			"ecr:SetRepositoryPolicy": 1, "ecr:GetRepositoryPolicy": 1, "ecr:DescribeRepositories": 1, "lightsail:": 1, "cloudformation:ListStackResources": 3,
		} {
			before := w.Calls(action)
			defer func() { want(w, action, w.Calls(action)-before, calls) }()
		}
		w.within(300*time.Millisecond, func() { w.must(w.runRepair(repositoryType)) })
		want(w, "statements", strings.Count(w.Policy("web"), `"Sid"`), 31)
	})
}

func TestRepairOutlastsThrottlingThatALeaseWouldNot(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wipeGrants(30, 1)
		w.Throttle("cloudformation:", 2)
		w.must(w.runRepair(repositoryType))
		want(w, "statements", strings.Count(w.Policy("web"), `"Sid"`), 31)
	})
}

func TestRepairFollowsARoleInEveryRepository(t *testing.T) {
	bothWays(t, func(w *world) {
		w.CreateService("web")
		w.repository("store")
		roleARN := w.SwitchPuller("web", true)
		w.deploys(stackOf(puller("Role", "web", false), grant("A", "web", roleARN), grant("B", "web", roleARN, appRole), grant("C", "store", roleARN)))
		w.SwitchPuller("web", false)
		w.must(w.runRepair(serviceType))
		roleARN = w.Service("web").PullerARN
		want(w, "A and C", w.granted("web", "A")+" "+w.granted("store", "C"), roleARN+" "+roleARN)
		w.contains(w.granted("web", "B"), roleARN, appRole)
	})
}

func TestOneGrantDoesNotStopTheRepairOfAnother(t *testing.T) {
	for cause, arrange := range map[string]func(w *world){
		"lightsail:GetContainerServices": func(w *world) { w.Deny("lightsail:") },
		// There is room for the shorter statement only.
		"is full": func(w *world) { w.SetPolicy("web", strings.Replace(theirs, "Theirs", strings.Repeat("X", 9900), 1)) },
	} {
		t.Run(cause, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.CreateService("web")
				w.deploys(stackOf(grant("A", "web", w.SwitchPuller("web", true)), grant("B", "web", appRole)))
				w.SetPolicy("web", "")
				arrange(w)
				w.contains(fmt.Sprint(w.runRepair(repositoryType)), "restoring A", cause)
				want(w, "the grants", w.granted("web", "A")+"|"+w.granted("web", "B"), "|"+appRole)
			})
		})
	}
}

func TestRepairRestoresARoleAndFollowsItsARN(t *testing.T) {
	bothWays(t, func(w *world) {
		w.withRepair()
		w.deploys("")
		w.deploys("", "Scale=2")
		w.Wait()
		want(w, "it can pull", w.CanPull("web", imageV1), true)
		want(w, "the grant", w.granted("web", "PullAccess"), w.Service("web").PullerARN)

		// CloudFormation still passes the ARN that it cached.
		w.repository("store")
		w.deploys("", "Scale=2", "RepositoryName=store")
		want(w, "the grant on store", w.granted("store", "PullAccess"), w.Service("web").PullerARN)
	})
}

func TestRepairDuringTheUpdateThatNeedsIt(t *testing.T) {
	// Each update turns the role off, and goes straight on to a resource that needs it.
	for name, change := range map[string]string{"a deployment waits": "ImageTag=v2", "a grant waits": "RepositoryName=store"} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.withRepair()
				w.repository("store")
				w.deploys("")
				w.rollsBack("", "Scale=2", change)
				w.Wait()
				w.wantRunning("web", 3, imageV1)
				want(w, "it can pull after the rollback", w.CanPull("web", imageV1), true)
				want(w, "store's policy", w.Policy("store"), "")
				want(w, "Version", w.deploys("", "Scale=2", change)["Version"], "4")
			})
		})
	}
	t.Run("the repository is updated too", func(t *testing.T) {
		bothWays(t, func(w *world) {
			w.withRepair()
			template := examples.Template("lightsail-from-nothing.yaml")
			w.deploys(template)
			w.PushPlain("app", 1)
			w.deploys(strings.NewReplacer("Scale: 1", "Scale: 2", "EmptyOnDelete: true", "EmptyOnDelete: false").Replace(template), "ImageTag=v1")
			w.wantRunning("app", 1, sandbox.RepositoryURI("app")+":v1")
		})
	})
}

func TestAGrantNeedsItsPullerRole(t *testing.T) {
	for reason, vanish := range map[string]func(w *world){
		`the puller role of "web" is off`:        func(w *world) { w.SwitchPuller("web", false) },
		`container service "web" does not exist`: func(w *world) { w.RemoveService("web") },
	} {
		t.Run(reason, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.CreateService("web")
				req := grant("Grant", "web", w.SwitchPuller("web", true), appRole)
				w.succeeds(req)
				vanish(w)
				w.fails(updateOf(req, req, grantID), reason)
				w.succeeds(rollbackOf(req, req, grantID), "warning", reason)
				w.SetPolicy("web", "")
				w.must(w.runRepair(repositoryType))
				want(w, "the grant", w.granted("web", "Grant"), appRole)
			})
		})
	}
}

func TestRepairRestoresNothingThatWasGivenUp(t *testing.T) {
	for name, giveUp := range map[string]func(w *world){
		"the stack is deleted":       func(w *world) { w.destroy(sandbox.Deletion{}) },
		"the Deletes were skipped":   func(w *world) { w.destroy(sandbox.Deletion{Retain: []string{"Grant", "Role"}}) },
		"the resources were removed": func(w *world) { w.deploys(stackOf(grant("Other", "store", appRole))) },
		"the grant's Delete was abandoned": func(w *world) {
			allow := func() {}
			w.Watch(func(_ string, e sandbox.Event) {
				if e.Status == "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS" {
					allow = w.Deny("ecr:GetRepositoryPolicy")
				}
			})
			w.deploys(stackOf(grant("Grant", "store", appRole)))
			allow()
			w.EditRecords("site", func(r *sandbox.Records) { r.Status = "UPDATE_IN_PROGRESS" })
		},
		"the old grant's Delete was skipped, and the stack is updating again": func(w *world) {
			w.deploys(stackOf(grant("Grant", "web", appRole)))
			w.EditRecords("site", func(r *sandbox.Records) {
				r.Status, r.Resources = "UPDATE_IN_PROGRESS", []sandbox.Event{{LogicalID: "Grant", PhysicalID: "ecr-pull-access:store", Status: "UPDATE_COMPLETE"}}
			})
		},
		"the repository is a namesake": func(w *world) {
			w.deploys(stackOf(grant("Grant", "web", appRole)))
			w.RemoveRepository("web")
			w.repository("web")
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.CreateService("web")
				w.repository("store")
				w.deploys(stackOf(grant("Grant", "web", appRole), puller("Role", "web", false)))
				giveUp(w)
				w.SetPolicy("web", "")
				w.SwitchPuller("web", false)
				before := w.writes()
				w.must(w.runRepair(repositoryType))
				w.must(w.runRepair(serviceType))
				want(w, "writes", w.writes(), before)
			})
		})
	}
}

func TestRepairRacingWithAChange(t *testing.T) {
	// Repair is held up before and after it finds the resource in its stack, while it reads, and as it writes.
	for _, action := range []string{"lightsail:GetContainerServices", "cloudformation:DescribeStacks", "ecr:GetRepositoryPolicy", "ecr:SetRepositoryPolicy"} {
		for name, principals := range map[string][]string{"Delete": nil, "Update": {batchRole}} {
			t.Run(name+" during "+action, func(t *testing.T) {
				inWorld(t, func(w *world) {
					w.CreateService("web")
					req := grant("Grant", "web", w.SwitchPuller("web", true))
					w.succeeds(req)
					w.SetPolicy("web", theirs)
					change := deleteOf(req, grantID)
					if principals != nil {
						change = updateOf(req, grant("Grant", "web", principals...), grantID)
					}
					wait := w.during(action, 5*time.Second, func() {
						time.Sleep(time.Millisecond) // repair's calls beside the held one see the old state
						w.succeeds(change)
					})
					w.must(w.runRepair(serviceType))
					wait()
					want(w, "the grant", w.granted("web", "Grant"), strings.Join(principals, " "))
				})
			})
		}
	}
}

func TestRepairRacingWithADeactivatingDelete(t *testing.T) {
	for _, action := range []string{"lightsail:GetContainerServices", "lightsail:UpdateContainerService"} {
		t.Run(action, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.CreateService("web")
				req := puller("Role", "web", true)
				w.succeeds(req)
				w.SwitchPuller("web", false)
				wait := w.during(action, 5*time.Second, func() { w.succeeds(deleteOf(req, pullerID)) })
				w.must(w.runRepair(serviceType))
				wait()
				time.Sleep(time.Minute)
				want(w, "the role is on", w.pullerOn("web"), false)
			})
		})
	}
}

func TestRepairRestoresWhatItCanAndReportsTheRest(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploys(stackOf(grant("A", "web", appRole, batchRole), grant("B", "web", appRole)))
		w.SetPolicy("web", "")
		allow := w.Deny("cloudformation:")
		w.contains(fmt.Sprint(w.runRepair(repositoryType)), "restoring A", "restoring B", "cloudformation:")
		want(w, "the policy, while no grant can be checked", w.Policy("web"), "")

		allow()
		w.DeletePrincipal(batchRole)
		check := time.AfterFunc(3*time.Second, func() { want(w, "the grants", w.granted("web", "A")+" "+w.granted("web", "B"), appRole+" "+appRole) })
		w.contains(fmt.Sprint(w.runRepair(repositoryType)), "restoring A", batchRole)
		want(w, "the grants were not checked", check.Stop(), false)
	})
}

func TestRepairRefusesAMalformedEvent(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, event := range []string{"", "{}", `{"detail": {"resource-type": "AWS::S3::Bucket", "physical-resource-id": "web"}}`} {
			_, err := w.repair.Invoke(w.ctx, []byte(event))
			w.contains(fmt.Sprint(err), "malformed event")
		}
	})
}
