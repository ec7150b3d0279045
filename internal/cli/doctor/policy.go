package doctor

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/jsondoc"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/iam/evaluator"
	"stackhand/internal/iam/sharedpolicy"
)

// livePolicy is a policy that was read from the account, and how to write it back.
type livePolicy struct {
	name, text string
	// err says why it could not be read.
	err    error
	region string
	// put is the command that replaces it, up to the document. remove is for a
	// policy that is left empty. Each is nil if there is no such command.
	put, remove []string
}

// parsed is the policy as the evaluator takes it. One that could not be read could say anything.
func (p livePolicy) parsed() evaluator.Policy {
	if p.err == nil {
		return evaluator.Parse(p.name, p.text)
	}
	return evaluator.Unseen(p.name, "could not be read ("+p.err.Error()+")")
}

// rewrite returns the command that writes the policy back with its statements
// edited, and everything else as it was. It returns nothing if there is no such command.
func (e *exam) rewrite(p livePolicy, edit func([]json.RawMessage) []json.RawMessage) []string {
	doc, err := sharedpolicy.Parse(p.text)
	if err != nil || p.err != nil {
		return nil
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal([]byte(doc.String()), &fields) // it has just been parsed
	statements := edit(statementsOf(doc.String()))
	fields["Statement"] = jsondoc.Compact(statements)
	switch {
	case len(statements) > 0 && p.put != nil:
		return []string{e.awsIn(p.region, append(slices.Clip(p.put), string(jsondoc.Compact(fields)))...)}
	case len(statements) == 0 && p.remove != nil:
		return []string{e.awsIn(p.region, p.remove...)}
	}
	return nil
}

func statementsOf(document string) []json.RawMessage {
	var parsed struct{ Statement jsondoc.List[json.RawMessage] }
	_ = json.Unmarshal([]byte(document), &parsed) // what is not a policy has none
	return parsed.Statement
}

// adding returns the command that adds statements to a policy.
func (e *exam) adding(p livePolicy, statements ...json.RawMessage) []string {
	return e.rewrite(p, func(existing []json.RawMessage) []json.RawMessage { return append(existing, statements...) })
}

// removing returns the lines of a fix that takes a Deny out of a policy.
func (e *exam) removing(p livePolicy, index int) []string {
	command := e.rewrite(p, func(existing []json.RawMessage) []json.RawMessage { return slices.Delete(existing, index, index+1) })
	if command == nil {
		return nil
	}
	return append([]string{"If whoever wrote it agrees that it can go altogether:"}, command...)
}

// grantTo is a statement for a resource's own policy.
type grantTo struct {
	Effect    string
	Principal struct{ AWS string }
	Action    []string
	Resource  string `json:",omitempty"`
}

func allowing(principal string, actions []string, resource string) json.RawMessage {
	return jsondoc.Compact(grantTo{"Allow", struct{ AWS string }{principal}, actions, resource})
}

// regionalECR returns a client for the region of a repository.
func (e *exam) regionalECR(region string) *ecr.Client {
	if region == e.cfg.Region {
		return e.ecr
	}
	return ecr.NewFromConfig(e.cfg, func(o *ecr.Options) { o.Region = region })
}

// repositoryPolicy reads a repository's policy. Its error is awscall.ErrMissing if the repository is.
func (e *exam) repositoryPolicy(ctx context.Context, name string, at arn.ARN) livePolicy {
	p := livePolicy{
		name: "the policy of " + at.String(), region: at.Region,
		put:    []string{"ecr", "set-repository-policy", "--repository-name", name, "--policy-text"},
		remove: []string{"ecr", "delete-repository-policy", "--repository-name", name},
	}
	p.text, p.err = ecrpolicy.New(e.regionalECR(at.Region), nil, name, at.String()).Read(ctx)
	return p
}

// absent turns the error with which a service says "there is none" into no error.
func absent(err error, code, resource string) error {
	if awscall.Code(err) == code {
		return nil
	}
	return awscall.Explain(err, resource)
}
