package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"stackhand/internal/cfn/cfntemplate"
	"stackhand/internal/cli/findings"
	"stackhand/internal/cli/stackmodel"
	"stackhand/internal/ecs/taskaccess"
	"stackhand/internal/ecs/taskcheck"
	"stackhand/internal/iam/evaluator"
	"stackhand/internal/resource/ecstaskaccess"
)

const askDoctor = "Once it is registered, run `stackhand doctor --task` on it."

// tasks checks every task definition's roles.
func (p *planner) tasks() {
	accessFor := map[string]*stackmodel.Resource{}
	for _, access := range p.after.All(ecstaskaccess.Type) {
		if isOurs(access) {
			accessFor[access.Name()] = access
		}
	}
	for _, service := range p.after.All("AWS::ECS::Service") {
		arn := service.Property("TaskDefinition").Text
		p.servicesOf[arn] = append(p.servicesOf[arn], service)
	}
	// A role may be shared, so every grant is attached before any role is judged.
	var tasks []*task
	needs := map[*task]taskaccess.Access{}
	for _, r := range p.after.All(stackmodel.TaskDefinition) {
		t, err := readTask(r)
		if err != nil {
			p.report(r, findings.Finding{Status: findings.Unknown, Message: fmt.Sprintf("It cannot be read: %v.", err)})
			continue
		}
		t.access = accessFor[r.GetAtt("")]
		if tasks, needs[t] = append(tasks, t), t.derive(); t.access != nil {
			p.attachTaskAccess(t, needs[t])
		}
	}
	resources := resourcePolicies(p.after)
	for _, t := range tasks {
		p.checkTask(t, needs[t], taskcheck.Task{Partition: "aws", Region: t.Stack.Region(), Account: t.Stack.Account(), Resources: resources})
	}
}

// attachTaskAccess gives a task's roles what its Custom::ECSTaskAccess will, and checks that it may.
func (p *planner) attachTaskAccess(t *task, needs taskaccess.Access) {
	for _, policy := range needs.Policies {
		role := t.Stack.FindRole(policy.Role)
		if role == nil {
			continue
		}
		grant := granted(t.access, slices.Collect(maps.Keys(policy.Grants)))
		if t.access.Doubt != t.Doubt && t.access.Doubt != "" {
			grant = grant.Maybe("has a condition, and " + t.access.Doubt)
		}
		p.attachments[role] = append(p.attachments[role], grant)
	}
}

func (p *planner) checkTask(t *task, needs taskaccess.Access, check taskcheck.Task) {
	var found []findings.Finding
	for _, problem := range needs.Problems {
		f := findings.Finding{Status: findings.Problem, Message: sentence(t.Reveal(problem))}
		if stackmodel.Open(f.Message) {
			f.Status = findings.Unknown
		}
		found = append(found, f)
	}
	found = append(found, p.checkTrust(t, check)...)
	for _, policy := range needs.Policies {
		for _, gap := range p.gaps(t, check, policy) {
			found = append(found, p.settleFirst(gapFinding(t.Stack, gap, policy.Use, t.Stack.FindRole(policy.Role))))
		}
	}
	if t.access == nil { // it reads the registered definition, in which nothing is unknown
		found = append(found, p.checkGuesses(t, check)...)
		for _, why := range t.unread {
			found = append(found, findings.Finding{Status: findings.Unknown, Message: why})
		}
	}
	switch {
	case len(found) > 0:
	case t.definition.ExecutionRoleArn == "" && t.definition.TaskRoleArn == "":
		found = append(found, findings.Finding{Status: findings.OK, Message: "It needs no role to start."})
	case t.access != nil:
		found = append(found, findings.Finding{Status: findings.OK, Message: "Its roles trust ECS, and " + t.access.ID + " grants what it needs to start."})
	default:
		found = append(found, findings.Finding{Status: findings.OK, Message: "Its roles trust ECS, and allow what it needs to start."})
	}
	for _, f := range found {
		p.report(t.Resource, f)
	}
	if t.access != nil {
		p.checkTaskAccess(t, needs)
	}
}

func (p *planner) checkTrust(t *task, check taskcheck.Task) (found []findings.Finding) {
	roles := []taskaccess.Policy{{Use: taskaccess.UseExecution, Role: t.definition.ExecutionRoleArn}, {Use: taskaccess.UseTask, Role: t.definition.TaskRoleArn}}
	if roles[0].Role == roles[1].Role {
		roles = []taskaccess.Policy{{Use: taskaccess.UseBoth, Role: roles[0].Role}}
	}
	for _, used := range roles {
		name := t.Reveal(used.Role)
		role := t.Stack.FindRole(name)
		switch {
		case name == "", name == evaluator.Symbol(""): // the second is among what was not read
		case role == nil:
			found = append(found, findings.Finding{
				Status:  findings.Unknown,
				Message: fmt.Sprintf("Its %s role, %s, is defined outside the template.", used.Use, name[strings.LastIndex(name, "/")+1:]),
				Fix:     askDoctor,
			})
		default:
			for _, gap := range check.Trust(p.checkable(role)) {
				found = append(found, gapFinding(t.Stack, gap, used.Use, role))
			}
		}
	}
	return found
}

// gaps has none for a role that is defined elsewhere, which checkTrust reports.
func (p *planner) gaps(t *task, check taskcheck.Task, needs taskaccess.Policy) []taskcheck.Gap {
	if needs.Role == "" {
		return taskcheck.WithoutRole(needs, slices.Contains(t.definition.RequiresCompatibilities, "FARGATE"))
	}
	if role := t.Stack.FindRole(needs.Role); role != nil {
		return check.Needs(p.checkable(role), needs)
	}
	return nil
}

// checkGuesses reports a value as a problem only if the role is denied whatever it turns out to be.
func (p *planner) checkGuesses(t *task, check taskcheck.Task) (found []findings.Finding) {
	for _, g := range t.guesses {
		allowed, denied := 0, 0
		for _, reading := range g.readings {
			var gaps []taskcheck.Gap
			for _, needs := range t.derive(reading).Policies {
				gaps = append(gaps, p.gaps(t, check, needs)...)
			}
			if len(gaps) == 0 {
				allowed++
			} else if slices.ContainsFunc(gaps, func(gap taskcheck.Gap) bool { return gap.Severity == taskcheck.Problem }) {
				denied++
			}
		}
		switch what := t.Reveal(g.what); {
		case allowed == len(g.readings):
		case denied == len(g.readings) && !g.mayNeedNothing:
			found = append(found, findings.Finding{
				Status: findings.Problem, Message: fmt.Sprintf("It has no execution role that may read %s, whatever that is.", what),
				Fix: "Give it an execution role that is allowed secretsmanager:GetSecretValue on the secret, or ssm:GetParameters on the parameter.",
			})
		default:
			found = append(found, p.settleFirst(findings.Finding{
				Status: findings.Unknown, Message: fmt.Sprintf("Whether it may read %s depends on what that is.", what), Fix: askDoctor,
			}))
		}
	}
	return found
}

func (p *planner) checkable(role *stackmodel.Resource) taskcheck.Role {
	policies := p.policiesOf(role)
	return taskcheck.Role{
		ARN: role.GetAtt("Arn"), Identity: policies.Identity, Boundary: policies.Boundary,
		Trust: parsePolicy("its trust policy", role.Property("AssumeRolePolicyDocument")),
	}
}

// resourcePolicies lists what the templates define that a task may use, by the ARN in its grants.
func resourcePolicies(m *stackmodel.Model) map[string]taskcheck.Resource {
	resources := map[string]taskcheck.Resource{}
	own := func(arn string, r *stackmodel.Resource, property string) {
		var resource taskcheck.Resource
		if r.Property(property).Kind != cfntemplate.Absent {
			resource.Policy = new(policyOf(r, property))
		}
		resources[arn] = resource
	}
	for resourceType, property := range map[string]string{
		stackmodel.Repository: "RepositoryPolicyText", stackmodel.FileSystem: "FileSystemPolicy",
		stackmodel.Key: "KeyPolicy", stackmodel.LogGroup: "ResourcePolicyDocument",
	} {
		for _, r := range m.All(resourceType) {
			own(r.GetAtt("Arn"), r, property)
		}
	}
	for _, r := range m.All("AWS::SecretsManager::ResourcePolicy") {
		if secret := findSecret(r.Stack, r.Property("SecretId").Text); secret != nil {
			own(secret.GetAtt(""), r, "ResourcePolicy")
		}
	}
	return resources
}

// sentence gives a clause a capital and a full stop.
func sentence(clause string) string {
	clause = evaluator.Show(strings.TrimSuffix(clause, "."))
	if clause == "" {
		return ""
	}
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}
