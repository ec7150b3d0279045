package demo

import (
	"context"
	"fmt"
	"strings"
	"time"

	"stackhand/examples"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/dev/seed"
	"stackhand/internal/provider"
	"stackhand/internal/state"
)

// registryStack is another team's stack, with a statement of its own.
const registryStack = `
Parameters:
  Team: {Type: String}
Resources:
  Repository:
    Type: AWS::ECR::Repository
    Properties:
      RepositoryName: web
      Tags: [{Key: team, Value: !Ref Team}, {Key: "stackhand:pull-access", Value: site}]
      RepositoryPolicyText:
        Version: "2012-10-17"
        Statement: {Sid: CIPush, Effect: Allow, Principal: {AWS: "123456789012"}, Action: ecr:PutImage}
`

func lightsail(ctx context.Context, n *narrator) {
	cloud := n.begin("Lightsail runs a private ECR image after one deploy, and goes on pulling it")
	cloud.EditLightsail(func(o *sandbox.LightsailOptions) {
		const moment = 200 * time.Millisecond
		*o = sandbox.LightsailOptions{CreateTime: moment, UpdateTime: moment, DeployTime: moment, NewARNOnReactivation: true}
	})
	image := sandbox.RepositoryURI("web") + ":v1"
	expectPull := func(when, want string) {
		got := "cannot pull"
		if cloud.CanPull("web", image) {
			got = "can pull"
		}
		n.check(when+" the service", got, want)
	}
	// Watchers run in order, so this one sees the damage before repair hears of it.
	cloud.Watch(func(_ string, e sandbox.Event) {
		if e.Type == "AWS::ECR::Repository" && e.PhysicalID == "web" && e.Status == "UPDATE_COMPLETE" {
			expectPull("after CloudFormation's update", "cannot pull")
		}
	})
	provideLightsail(cloud)
	expectRepaired := func() {
		cloud.Wait()
		expectPull("after repair", "can pull")
	}
	deploy := func(stack, template, parameter, value string) (map[string]string, error) {
		return cloud.Deploy(ctx, sandbox.Deployment{Stack: stack, Template: template, Parameters: map[string]string{parameter: value}})
	}
	must := func(outputs map[string]string, err error) map[string]string {
		n.must(err)
		return outputs
	}
	expectPolicy := func(want string) {
		policy := cloud.Policy("web")
		n.check("the policy has", fmt.Sprintf("%d of theirs and %d of ours", strings.Count(policy, "CIPush"), strings.Count(policy, "StackhandPull")), want)
	}
	example := examples.Template("lightsail.yaml")

	n.step("Another stack owns the repository and its policy. Push web:v1")
	must(deploy("registry", registryStack, "Team", "platform"))
	cloud.PushPlain("web", 1)

	n.step("Deploy examples/lightsail.yaml")
	outputs := must(deploy("site", example, "Scale", "1"))
	n.check("the service is", cloud.Service("web").State, "RUNNING")
	n.check("the output Url is", outputs["Url"], cloud.Service("web").URL)
	expectPolicy("1 of theirs and 1 of ours")

	n.step("Change a tag on the repository, which makes CloudFormation overwrite its policy")
	must(deploy("registry", registryStack, "Team", "storefront"))
	expectRepaired()
	expectPolicy("1 of theirs and 1 of ours")

	n.step("Delete the service's stack")
	n.must(cloud.Delete(ctx, sandbox.Deletion{Stack: "site"}))
	expectPolicy("1 of theirs and 0 of ours")
}

func provideLightsail(cloud *sandbox.Cloud) {
	settings := provider.Settings{Store: state.InMemory()}
	seed.Provider(cloud, settings, sandbox.Function{})
	cloud.ProvideRepair(sandbox.Function{Handler: provider.NewRepair(cloud.Config(), settings)})
}
