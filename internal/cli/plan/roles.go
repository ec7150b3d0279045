package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"stackhand/internal/base/jsondoc"
	"stackhand/internal/cfn/cfntemplate"
	"stackhand/internal/cli/stackmodel"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/ecs/taskaccess"
	"stackhand/internal/ecs/taskcheck"
	"stackhand/internal/iam/evaluator"
	"stackhand/internal/resource/ecrpullaccess"
)

// findAttachments fills in p.attachments: the policies that other resources give to a model's roles.
func (p *planner) findAttachments(m *stackmodel.Model) {
	for _, stack := range m.Stacks {
		for _, r := range stack.Resources {
			switch {
			case r.Type == "AWS::IAM::Policy", r.Type == stackmodel.ManagedPolicy:
				p.attach(r, r.Property("Roles"), policyOf(r, "PolicyDocument"))
			case r.Type == "AWS::IAM::RolePolicy":
				p.attach(r, r.Property("RoleName"), policyOf(r, "PolicyDocument"))
			case r.Type == ecrpullaccess.Type && isOurs(r):
				var grants []taskaccess.Grant
				for _, action := range ecrpolicy.PullActions {
					grants = append(grants, taskaccess.Grant{Action: action, Resource: r.GetAtt("RepositoryArn")})
				}
				p.attach(r, r.Property("PrincipalArns"), granted(r, grants))
			case r.Opaque() && !isOurs(r) && !(r.Custom() && kindOf(r) == cdk):
				for _, role := range r.Refers(stackmodel.Role) {
					p.attachments[role] = append(p.attachments[role], evaluator.MayAllow(r.ID, "refers to the role, and may give it a policy"))
				}
			}
		}
	}
}

func (p *planner) attach(from *stackmodel.Resource, roles cfntemplate.Value, policy evaluator.Policy) {
	for _, name := range roles.Items() {
		if role := from.Stack.FindRole(name.Text); role != nil {
			attached := policy
			if from.Doubt != "" && from.Doubt != role.Doubt {
				attached = policy.Maybe("has a condition, and " + from.Doubt)
			}
			p.attachments[role] = append(p.attachments[role], attached)
			continue
		}
		// A name that is not known may be that of a role in the template.
		for _, role := range from.Stack.Model().All(stackmodel.Role) {
			_, known := evaluator.Equal(name.Text, role.Name())
			if name.Kind == cfntemplate.Unknown && role.Stack == from.Stack || !known && role.Named() {
				p.attachments[role] = append(p.attachments[role], policy.Maybe("may be attached to it: "+name.Doubt))
			}
		}
	}
}

// granted is the policy that one of our resources will write.
func granted(by *stackmodel.Resource, grants []taskaccess.Grant) evaluator.Policy {
	return evaluator.Parse(by.ID, string(jsondoc.Compact(taskaccess.NewDocument(taskaccess.Statements(grants)))))
}

// policyOf reads the policy document at a resource's property.
func policyOf(r *stackmodel.Resource, keys ...string) evaluator.Policy {
	return parsePolicy("the policy of "+r.ID, r.Property(keys...))
}

// parsePolicy takes a document, or JSON text. Parts that cannot be evaluated could say anything.
func parsePolicy(name string, document cfntemplate.Value) evaluator.Policy {
	switch document.Kind {
	case cfntemplate.Unknown:
		return evaluator.Unseen(name, "cannot be evaluated: "+document.Doubt)
	case cfntemplate.Absent, cfntemplate.Scalar:
		return evaluator.Parse(name, document.Text)
	}
	var doubt string
	text, _ := json.Marshal(stackmodel.Rewrite(document, func(_ string, leaf cfntemplate.Value) cfntemplate.Value {
		if leaf.Kind == cfntemplate.Unknown {
			doubt = cmp.Or(doubt, leaf.Doubt)
			return cfntemplate.Text(evaluator.Symbol(""))
		}
		return leaf
	})) // it has no Unknown left to fail on
	if doubt != "" {
		name += " (where " + doubt + ")"
	}
	return evaluator.Parse(name, string(text))
}

// policiesOf returns every policy that the templates give a role.
func (p *planner) policiesOf(role *stackmodel.Resource) evaluator.Policies {
	var policies evaluator.Policies
	for _, inline := range role.Property("Policies").Items() {
		name := strings.TrimSpace("inline policy " + inline.Get("PolicyName").Text)
		policies.Identity = append(policies.Identity, parsePolicy(name, inline.Get("PolicyDocument")))
	}
	for _, arn := range role.Property("ManagedPolicyArns").Items() {
		policies.Identity = append(policies.Identity, managedPolicy(role.Stack, arn))
	}
	policies.Identity = append(policies.Identity, p.attachments[role]...)
	if doubt := unexpanded(role.Stack); doubt != "" {
		policies.Identity = append(policies.Identity, evaluator.MayAllow("part of the template", "was not read: "+doubt))
	}
	if arn := role.Property("PermissionsBoundary"); arn.Text != "" || arn.Kind == cfntemplate.Unknown {
		policies.Boundary = new(managedPolicy(role.Stack, arn))
	}
	return policies
}

func managedPolicy(stack *stackmodel.Stack, arn cfntemplate.Value) evaluator.Policy {
	if arn.Kind == cfntemplate.Unknown {
		return evaluator.MayAllow("a managed policy", "is not known: "+arn.Doubt)
	}
	if policy, isAWS := taskcheck.ManagedPolicy(arn.Text); isAWS {
		return policy
	}
	name := arn.Text[strings.LastIndex(arn.Text, "/")+1:]
	if defined := stack.Find(stackmodel.ManagedPolicy, name); defined != nil {
		return policyOf(defined, "PolicyDocument")
	}
	return evaluator.MayAllow(fmt.Sprint("managed policy ", evaluator.Show(name)), "is defined outside the template")
}
