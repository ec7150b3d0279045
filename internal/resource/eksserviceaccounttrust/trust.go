package eksserviceaccounttrust

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
	"stackhand/internal/iam/iamrole"
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/state"
)

const (
	placeholderSid = "StackhandTrustsNobody"
	// showTime bounds the wait for a new statement to be read back.
	showTime = 15 * time.Second
)

// placeholder stands in for the last statement, since IAM takes no empty
// policy. Its condition never holds, so it cannot block what the owner adds.
func placeholder(account string) sharedpolicy.Statement {
	return sharedpolicy.Statement{
		Sid:       placeholderSid,
		Effect:    "Deny",
		Principal: map[string][]string{"AWS": {account}},
		Action:    []string{"sts:AssumeRole"},
		Condition: map[string]map[string]string{"StringEquals": {"aws:PrincipalAccount": "000000000000"}},
	}
}

// change puts the statement in doc or, if that is nil, removes the Sid.
func change(doc *sharedpolicy.Document, sid string, statement *sharedpolicy.Statement) (changed bool) {
	if statement == nil {
		return doc.Remove(sid)
	}
	return doc.Put(*statement)
}

// edit is one change to one role's trust policy.
type edit struct {
	*resource
	req request
	// statement is nil for a removal.
	statement *sharedpolicy.Statement
	key       state.Key

	// These are as last read under the lease.
	role    iamrole.Role
	journal journal
	needed  bool
}

// set makes statement, or nil for none, the request's statement in a role's
// trust policy. It reports whether a write was needed, even if that failed.
func (r *resource) set(ctx context.Context, req request, name string, statement *sharedpolicy.Statement) (needed bool, err error) {
	lease := req.Stack.RoleARN(strings.ToLower(name)) // the same for every spelling
	e := &edit{
		resource: r, req: req, statement: statement,
		key:  state.Key{Kind: journalKind, Name: lease},
		role: iamrole.Role{Name: name},
	}
	// No Limit, since the quota can be raised; no Settle, since the journal waits only if it must.
	policy := sharedpolicy.Policy{Store: r.store, ARN: lease, Read: e.read, Write: e.write}

	err = wait.For{What: "IAM to show the last change to role " + name}.Until(ctx, func(ctx context.Context) (done bool, err error) {
		err = policy.Edit(ctx, req.Confirm, func(ctx context.Context, draft *sharedpolicy.Draft) (err error) {
			done, err = e.try(ctx, draft)
			return err
		})
		return done, err
	})
	if err == nil && e.needed && statement != nil {
		e.awaitStatement(ctx)
	}
	return e.needed, err
}

func (e *edit) read(ctx context.Context) (string, error) {
	err := parallel.Do(ctx,
		e.readRole,
		func(ctx context.Context) (err error) {
			e.journal, _, err = state.Get[journal](ctx, e.store, e.key)
			return err
		},
	)
	return e.role.TrustPolicy, err
}

func (e *edit) readRole(ctx context.Context) (err error) {
	e.role, err = iamrole.Read(ctx, e.iam, e.req.Stack, e.role.Name)
	if err == nil && e.role.TrustPolicy == "" {
		// Taken for an empty policy, it would cost the owner every statement.
		return fmt.Errorf("IAM returned %s without its trust policy", e.role.ARN)
	}
	return err
}

// try reports false if the draft is too old to act on.
func (e *edit) try(ctx context.Context, draft *sharedpolicy.Draft) (bool, error) {
	ownMissing, othersMissing := e.journal.missingFrom(e.role.TrustPolicy, sid(e.req))
	e.needed = change(draft.Document, sid(e.req), e.statement)
	if !e.needed {
		return !ownMissing, nil
	}
	if othersMissing {
		return false, nil
	}

	cluster := ""
	if e.statement != nil {
		cluster = e.req.Properties.ClusterName
	}
	// IAM would refuse a deleted principal too, without saying where it is.
	if err := errors.Join(e.checkConsent(e.role, cluster), draft.CheckDeleted()); err != nil {
		return false, fmt.Errorf("the trust policy of %s cannot be changed: %w", e.role.ARN, err)
	}
	draft.Remove(placeholderSid)
	if draft.Empty() {
		draft.Put(placeholder(e.req.Stack.Account))
	}
	return true, draft.Save(ctx)
}

func (e *edit) write(ctx context.Context, doc *sharedpolicy.Document) error {
	// The journal goes first, since a write may land though we never hear of it.
	if err := e.store.Put(ctx, e.key, e.journal.with(sid(e.req), e.statement)); err != nil {
		return err
	}
	_, err := e.iam.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: &e.role.Name, PolicyDocument: aws.String(doc.String())})
	code := awscall.Code(err)
	if err = e.role.Explain(err); err == nil {
		logctx.From(ctx).Info("wrote the trust policy", "role", e.role.ARN, "sid", sid(e.req), "trusted", e.statement != nil)
		return nil
	}
	if code == "LimitExceeded" {
		err = fmt.Errorf("the trust policy of role %q is full: this change needs %d characters; remove a statement, use another role, or raise the IAM quota \"Role trust policy length\": %w",
			e.role.Name, len(doc.String()), err)
	}
	if code == "LimitExceeded" || code == "MalformedPolicyDocument" || awscall.Denied(err) {
		// This write certainly did not land, so nobody should wait for it.
		err = errors.Join(err, e.store.Put(ctx, e.key, e.journal))
	}
	return err
}

// awaitStatement holds the answer back until IAM shows the statement, since EKS
// checks the trust policy when it creates a Pod Identity association. It cannot
// fail, since the write has succeeded.
func (e *edit) awaitStatement(ctx context.Context) {
	err := wait.For{What: "IAM to show the statement", Limit: showTime}.Until(ctx, func(ctx context.Context) (bool, error) {
		err := e.readRole(ctx)
		return shows(e.role.TrustPolicy, sid(e.req), e.statement), err
	})
	if err != nil {
		logctx.From(ctx).Warn("the statement was written, but not read back", "error", err.Error())
	}
}
