package lightsailtest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/ecrpullaccess"
)

const grantID = "ecr-pull-access:web"

func grant(logicalID, repository string, principals ...string) sandbox.Request {
	return create(ecrpullaccess.Type, logicalID, `{"RepositoryName": %q, "PrincipalArns": ["%s"]}`, repository, strings.Join(principals, `", "`))
}

// withTheirs gives "web" somebody else's policy, and returns a check that only it is left.
func (w *world) withTheirs() (wantOnlyTheirs func()) {
	w.SetPolicy("web", theirs)
	// One statement means the same as a list of it.
	policy := func() string {
		return strings.NewReplacer("[", "", "]", "", " ", "", "\n", "").Replace(w.Policy("web"))
	}
	before := policy()
	return func() {
		w.t.Helper()
		want(w, "the policy", policy(), before)
		want(w, "records", len(w.records("grant")), 0)
	}
}

func TestGrantStoredFormats(t *testing.T) {
	inWorld(t, func(w *world) {
		w.CreateService("web")
		roleARN := w.SwitchPuller("web", true)
		answer := w.succeeds(grant("PullAccess", "web", roleARN))
		const sid = "StackhandPull0b772bbbf706b8cc"
		want(w, "the answer", fmt.Sprint(answer.PhysicalID, " ", answer.Data), "ecr-pull-access:web map[RepositoryArn:arn:aws:ecr:us-east-1:123456789012:repository/web "+
			"RepositoryUri:123456789012.dkr.ecr.us-east-1.amazonaws.com/web Sid:"+sid+"]")

		var policy bytes.Buffer
		w.must(json.Compact(&policy, []byte(w.Policy("web"))))
		want(w, "the policy", policy.String(), `{"Statement":[{"Action":["ecr:BatchGetImage","ecr:GetDownloadUrlForLayer"],"Effect":"Allow",`+
			`"Principal":{"AWS":"`+roleARN+`"},"Sid":"`+sid+`"}],"Version":"2012-10-17"}`)
		want(w, "the record", regexp.MustCompile(`:9466848\d{5},`).ReplaceAllString(w.records("grant")[0], ":MILLISECONDS,"),
			`web#`+sid+` {"stackId":"`+sandbox.StackID("site")+`","logicalId":"PullAccess","physicalId":"ecr-pull-access:web","repository":"web",`+
				`"repositoryArn":"arn:aws:ecr:us-east-1:123456789012:repository/web","repositoryUri":"123456789012.dkr.ecr.us-east-1.amazonaws.com/web",`+
				`"repositoryCreated":MILLISECONDS,"sid":"`+sid+`","principals":[{"arn":"`+roleARN+`","service":"web"}]}`)
	})
}

func TestGrantWritesOnlyOnAChange(t *testing.T) {
	inWorld(t, func(w *world) {
		first := grant("Grant", "web", appRole, "123456789012")
		w.succeeds(first)
		w.succeeds(updateOf(first, grant("Grant", "web", "arn:aws:iam::123456789012:root", " "+appRole, appRole), grantID))
		want(w, "writes", w.writes(), 1)

		oneString := create(ecrpullaccess.Type, "Grant", `{"RepositoryName": "web", "PrincipalArns": %q}`, batchRole)
		want(w, "the id", w.succeeds(updateOf(first, oneString, grantID)).PhysicalID, grantID)
		want(w, "the grant", w.granted("web", "Grant"), batchRole)

		w.succeeds(deleteOf(oneString, grantID))
		w.succeeds(deleteOf(oneString, grantID))
		want(w, "the policy without its last statement", w.Policy("web"), "")
		want(w, "writes", w.writes(), 3)
	})
}

func TestGrantsCreatedAndDeletedAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		defer w.withTheirs()()
		each := func(do func(req sandbox.Request)) {
			var all sync.WaitGroup
			for i := range 25 {
				all.Go(func() { do(grant(fmt.Sprint("Grant", i), "web", appRole)) })
			}
			all.Wait()
		}
		each(func(req sandbox.Request) { w.succeeds(req) })
		want(w, "statements", strings.Count(w.Policy("web"), `"Sid"`), 26)
		each(func(req sandbox.Request) { w.succeeds(deleteOf(req, grantID)) })
	})
}

func TestGrantWaitsForANewPrincipalWithoutTheLease(t *testing.T) {
	bothWays(t, func(w *world) {
		w.CreatePrincipal(appRole) // visible after 20 s
		defer w.during("ecr:SetRepositoryPolicy", 0, func() {
			w.within(2*time.Second, func() { w.succeeds(grant("Other", "web", batchRole)) })
		})()
		w.within(22*time.Second, func() { w.succeeds(grant("Grant", "web", appRole)) })
		want(w, "the grants", w.granted("web", "Grant")+" "+w.granted("web", "Other"), appRole+" "+batchRole)
	})
}

func TestAFailedGrantChangesNothingAndItsDeleteSucceeds(t *testing.T) {
	const stranger = "arn:aws:iam::999988887777:role/amazon/lightsail/us-east-1/containers/web/0009"
	tests := map[string]struct {
		principal string
		arrange   func(w *world)
	}{
		"has a wildcard":                             {principal: "*"},
		`role/*" has a wildcard`:                     {principal: "arn:aws:iam::123456789012:role/*"},
		"has an empty entry":                         {principal: ""},
		"is not the ARN of a role":                   {principal: "app"},
		"add 999988887777 to the provider's Trusted": {principal: stranger},
		"add 444455556666 to the provider's Trusted": {principal: "444455556666"},
		"Lightsail cannot say":                       {principal: stranger, arrange: func(w *world) { w.Deny("lightsail:") }},
		"check that they exist":                      {principal: batchRole, arrange: func(w *world) { w.DeletePrincipal(batchRole) }},
		"outside the provider's RepositoryPrefix":    {principal: appRole, arrange: func(w *world) { w.provide(provider{prefix: "team/"}) }},
		"ecr:GetRepositoryPolicy on arn":             {principal: appRole, arrange: func(w *world) { w.Deny("ecr:GetRepositoryPolicy") }},
		"ecr:SetRepositoryPolicy on arn":             {principal: appRole, arrange: func(w *world) { w.Deny("ecr:Set") }},
		"ServerException":                            {principal: appRole, arrange: func(w *world) { w.refuse("ecr:GetRepositoryPolicy", "ServerException", "") }},
		"outlasted its lease":                        {principal: appRole, arrange: func(w *world) { w.Hang("ecr:GetRepositoryPolicy") }},
	}
	for reason, test := range tests {
		t.Run(reason, func(t *testing.T) {
			inWorld(t, func(w *world) {
				defer w.withTheirs()()
				if test.arrange != nil {
					test.arrange(w)
				}
				req := grant("Grant", "web", appRole, test.principal)
				w.succeeds(deleteOf(req, w.fails(req, reason).PhysicalID))
			})
		})
	}
}

func TestGrantAllowsATrustedAccountWithoutLightsail(t *testing.T) {
	inWorld(t, func(w *world) {
		w.provide(provider{trusted: "111122223333, 444455556666"})
		w.Deny("lightsail:")
		w.succeeds(grant("Grant", "web", "444455556666"))
		want(w, "the grant", w.granted("web", "Grant"), "arn:aws:iam::444455556666:root")
	})
}

func TestGrantNamesTheRightAttribute(t *testing.T) {
	inWorld(t, func(w *world) {
		w.CreateService("web")
		w.fails(grant("Grant", "web", w.Service("web").PrincipalARN), "use the PrincipalArn of a Custom::LightsailImagePullerRole")
	})
}

func TestGrantOnAFullPolicy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.SetPolicy("web", strings.Replace(theirs, "Theirs", strings.Repeat("X", 10000), 1))
		w.fails(grant("Grant", "web", appRole), "is full: it has 10146 characters, this change needs 10322, and the limit is 10240")
		want(w, "writes and records", w.writes()+len(w.records("grant")), 0)
	})
}

func TestGrantAmongDeletedPrincipals(t *testing.T) {
	t.Run("in a statement of ours", func(t *testing.T) {
		bothWays(t, func(w *world) {
			w.succeeds(grant("Old", "web", appRole, batchRole))
			w.DeletePrincipal(batchRole)
			w.succeeds(grant("New", "web", appRole))
			want(w, "the older grant", w.granted("web", "Old"), appRole)
		})
	})
	for _, accepted := range []bool{false, true} {
		t.Run(fmt.Sprint("in another's, which ECR accepts: ", accepted), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.EditLightsail(func(o *sandbox.LightsailOptions) { o.AcceptsDeletedPrincipals = accepted })
				w.DeletePrincipal("arn:aws:iam::123456789012:role/ci")
				defer w.withTheirs()()
				req := grant("Grant", "web", appRole)
				if accepted {
					w.succeeds(deleteOf(req, w.succeeds(req).PhysicalID))
				} else {
					w.fails(req, `statement "Theirs" names the deleted principal AROA`)
				}
			})
		})
	}
}

func TestGrantRenamesAndReplacements(t *testing.T) {
	bothWays(t, func(w *world) {
		defer w.withTheirs()()
		w.repository("store")
		w.deploys(stackOf(grant("Old", "web", appRole)))
		w.rollsBack(stackOf(grant("New", "web", appRole)))
		want(w, "Old and New, after a rollback", w.granted("web", "Old")+"|"+w.granted("web", "New"), appRole+"|")
		w.deploys(stackOf(grant("New", "web", appRole)))
		want(w, "Old and New", w.granted("web", "Old")+"|"+w.granted("web", "New"), "|"+appRole)

		w.Watch(func(_ string, e sandbox.Event) {
			if e.Status == "UPDATE_COMPLETE" && e.PhysicalID == "ecr-pull-access:store" {
				want(w, "the old grant, until cleanup", w.granted("web", "New"), appRole)
			}
		})
		w.rollsBack(stackOf(grant("New", "store", batchRole)))
		want(w, "web and store, after a rollback", w.granted("web", "New")+"|"+w.Policy("store"), appRole+"|")
		w.deploys(stackOf(grant("New", "store", appRole)))
		want(w, "web and store", w.granted("web", "New")+"|"+w.granted("store", "New"), "|"+appRole)
		w.destroy(sandbox.Deletion{})
	})
}

func TestGrantRollsBackPastWhatHasGone(t *testing.T) {
	const partner, added = "arn:aws:iam::444455556666:role/app", "arn:aws:iam::123456789012:role/added"
	tests := map[string]struct {
		vanish func(w *world)
		want   []string
	}{
		"a principal":  {vanish: func(w *world) { w.DeletePrincipal(batchRole) }, want: []string{partner, appRole}},
		"the trust":    {vanish: func(w *world) { w.provide(provider{}) }, want: []string{partner, batchRole, appRole}},
		"a repository": {vanish: func(w *world) { w.RemoveRepository("web") }},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.provide(provider{trusted: "444455556666"})
				before, after := grant("Grant", "web", appRole, batchRole, partner), grant("Grant", "web", added, partner)
				w.succeeds(before)
				w.succeeds(updateOf(before, after, grantID))
				test.vanish(w)
				answer := w.succeeds(rollbackOf(after, before, grantID), "warning")
				want(w, "the grant", w.granted("web", "Grant"), strings.Join(test.want, " "))
				want(w, "RepositoryUri", answer.Data["RepositoryUri"], sandbox.RepositoryURI("web"))
				w.succeeds(deleteOf(before, grantID))
				want(w, "records", len(w.records("grant")), 0)
			})
		})
	}
}

func TestWhatStopsAGrantDoesNotStopItsRollback(t *testing.T) {
	for cause, arrange := range map[string]func(w *world){
		"dynamodb:":               (*world).loseTable,
		"ecr:GetRepositoryPolicy": func(w *world) { w.Deny("ecr:GetRepositoryPolicy") },
		"ecr:Describe":            func(w *world) { w.Deny("ecr:") },
	} {
		t.Run(cause, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before, after, other := grant("Grant", "web", appRole), grant("Grant", "web", batchRole), grant("Other", "web", appRole)
				w.succeeds(before)
				arrange(w)
				w.fails(updateOf(before, after, grantID), cause)
				answer := w.succeeds(rollbackOf(after, before, grantID), "warning")
				want(w, "RepositoryUri", answer.Data["RepositoryUri"], sandbox.RepositoryURI("web"))
				w.succeeds(deleteOf(other, w.fails(other, cause).PhysicalID))
				// A rollback that does have something to undo must not claim to have done it.
				w.fails(rollbackOf(before, after, grantID), cause)
			})
		})
	}
}

func TestACancelledCreateLeavesNothing(t *testing.T) {
	// The Delete arrives before the Create has the lease, and after it has confirmed.
	for _, action := range []string{"ecr:DescribeRepositories", "ecr:SetRepositoryPolicy"} {
		t.Run(action, func(t *testing.T) {
			inWorld(t, func(w *world) {
				defer w.withTheirs()()
				req := grant("Grant", "web", appRole)
				defer w.during(action, 5*time.Second, func() { w.succeeds(deleteOf(req, "site-Grant-1A2B3C")) })()
				w.Expect(req)
				_, err := w.Send(w.ctx, req)
				w.must(err)
			})
		})
	}
}

func TestGrantWritesOnlyWhileAwaited(t *testing.T) {
	inWorld(t, func(w *world) {
		req := grant("Grant", "web", appRole)
		w.succeeds(req)
		before := fmt.Sprint(w.records("grant"))
		for _, forged := range []sandbox.Request{grant("Forged", "web", batchRole), deleteOf(req, grantID)} {
			answer, err := w.Send(w.ctx, forged)
			w.answered(answer, err, cfn.StatusFailed, "not waiting")
		}

		w.Deny("cloudformation:")
		w.succeeds(updateOf(req, req, grantID))
		w.succeeds(deleteOf(grant("Absent", "web", appRole), grantID))
		w.fails(updateOf(req, grant("Grant", "web", batchRole), grantID), "cloudformation:")
		w.fails(deleteOf(req, grantID), "cloudformation:")
		// Now only the record would change.
		w.SetPolicy("web", strings.Replace(w.Policy("web"), appRole, batchRole, 1))
		w.fails(updateOf(req, grant("Grant", "web", batchRole), grantID), "cloudformation:")
		w.RemoveRepository("web")
		w.fails(deleteOf(req, grantID), "cloudformation:")
		want(w, "writes", w.writes(), 1)
		want(w, "records", fmt.Sprint(w.records("grant")), before)
	})
}
