package taskpolicy

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/state"
)

const (
	// SettleTime is how long IAM takes to show a change everywhere.
	SettleTime = 10 * time.Second
	settlePoll = 250 * time.Millisecond

	recordKind = "task-access"
	// maxNameInPolicy keeps a policy's name within IAM's 128 characters.
	maxNameInPolicy = 96
)

// IAM is the calls that an Editor makes.
type IAM interface {
	iam.GetRoleAPIClient
	iam.ListRolePoliciesAPIClient
	GetRolePolicy(context.Context, *iam.GetRolePolicyInput, ...func(*iam.Options)) (*iam.GetRolePolicyOutput, error)
	PutRolePolicy(context.Context, *iam.PutRolePolicyInput, ...func(*iam.Options)) (*iam.PutRolePolicyOutput, error)
	DeleteRolePolicy(context.Context, *iam.DeleteRolePolicyInput, ...func(*iam.Options)) (*iam.DeleteRolePolicyOutput, error)
}

// Editor edits one stack's policies on behalf of one request.
type Editor struct {
	IAM   IAM
	Store *state.Store
	Stack stackrecord.ID
	// Boundary, if set, is the permissions boundary that a role must have.
	Boundary string
	// Confirm is called before every write.
	Confirm func(context.Context) error
}

// Edit changes a ledger. It is called again on each fresh reading.
type Edit func(*Ledger)

// record is put in the state table just before a policy is written. It lets
// the next reader tell IAM's stale answer from a fresh one, and a Delete find
// roles that its id does not name.
type record struct {
	Role      string    `json:"role"`
	Resources []string  `json:"resources"`
	Digest    string    `json:"digest"`
	Written   time.Time `json:"written"`
}

// Name returns the name of a stack's policy. The hash tells apart stacks of
// one name, which share IAM across regions.
func Name(stack stackrecord.ID) string {
	return fmt.Sprintf("stackhand-task-access-%.*s-%s", maxNameInPolicy, stack.Name, hash(stack.ARN))
}

func (e *Editor) key(role string) state.Key {
	return state.Key{Kind: recordKind, Name: e.Stack.ARN + "#" + strings.ToLower(role)}
}

// Roles returns the roles on which a resource may hold anything, and when the
// last of them was written.
func (e *Editor) Roles(ctx context.Context, logicalID string) (roles []string, written time.Time, err error) {
	records, err := state.List[record](ctx, e.Store, recordKind, e.key("").Name)
	for _, r := range records {
		if !slices.Contains(r.Resources, hash(logicalID)) {
			continue
		}
		roles = append(roles, r.Role)
		if r.Written.After(written) {
			written = r.Written
		}
	}
	return roles, written, err
}

// Plan reports whether Commit has anything to do, and fails if IAM would
// refuse it. It writes nothing.
func (e *Editor) Plan(ctx context.Context, role string, edit Edit) (bool, error) {
	last, recorded, err := state.Get[record](ctx, e.Store, e.key(role))
	if err != nil {
		// Commit needs the table, but a request with nothing to write does not.
		logctx.From(ctx).Warn("cannot read the state table", "error", err.Error())
	}
	ledger, err := e.read(ctx, role, last)
	if err != nil {
		return false, err
	}
	before := ledger.String()
	edit(ledger)
	if after := ledger.String(); after != before {
		return true, e.check(ctx, role, before, after)
	}
	return recorded && before == "", nil
}

// Update is Plan, and then Commit if need be. It reports whether it committed.
func (e *Editor) Update(ctx context.Context, role string, edit Edit) (bool, error) {
	needed, err := e.Plan(ctx, role, edit)
	if err != nil || !needed {
		return false, err
	}
	return true, e.Commit(ctx, role, edit)
}

// Commit edits the policy under its lease.
func (e *Editor) Commit(ctx context.Context, role string, edit Edit) error {
	if err := e.Confirm(ctx); err != nil {
		return err
	}
	key := e.key(role)
	return e.Store.Hold(ctx, key.Name, func(ctx context.Context, _ *state.Lease) error {
		last, _, err := state.Get[record](ctx, e.Store, key)
		if err != nil {
			return err
		}
		ledger, err := e.read(ctx, role, last)
		if err != nil {
			return err
		}
		before, resources := ledger.String(), ledger.resources()
		edit(ledger)
		after := ledger.String()
		if after != before {
			// The write may or may not land, so the record covers both.
			resources = slices.Compact(slices.Sorted(slices.Values(append(resources, ledger.resources()...))))
			last = record{Role: role, Resources: resources, Digest: hash(after), Written: time.Now().UTC()}
			err = e.confirmed(ctx,
				func() error { return e.Store.Put(ctx, key, last) },
				func() error { return e.write(ctx, role, after) },
			)
		}
		if err != nil || after != "" {
			return err
		}
		// Without its record, a stale reading would bring the policy back.
		if _, err := e.read(ctx, role, last); err != nil {
			return err
		}
		return e.confirmed(ctx, func() error { return e.Store.Delete(ctx, key) })
	})
}

// confirmed runs each write only while CloudFormation is waiting. A cancelled
// Create thus either stops, or has left the record that its Delete goes by.
func (e *Editor) confirmed(ctx context.Context, writes ...func() error) error {
	for _, write := range writes {
		if err := e.Confirm(ctx); err != nil {
			return err
		}
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

// read waits for IAM to show the last write, since editing a stale policy
// would drop the grants that it added.
func (e *Editor) read(ctx context.Context, role string, last record) (ledger *Ledger, err error) {
	err = wait.For{What: "IAM to show the last change to role " + role, Every: settlePoll}.Until(ctx, func(ctx context.Context) (bool, error) {
		settled := time.Since(last.Written) >= SettleTime
		text, err := e.text(ctx, role, Name(e.Stack))
		if err == nil {
			ledger, err = parse(text)
		}
		return err == nil && (settled || hash(ledger.String()) == last.Digest), err
	})
	return ledger, err
}

// text returns "" if the policy or its role does not exist.
func (e *Editor) text(ctx context.Context, role, policy string) (string, error) {
	out, err := e.IAM.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &role, PolicyName: &policy})
	if missing(err) {
		return "", nil
	}
	if err != nil {
		return "", awscall.Explain(err, e.Stack.RoleARN(role))
	}
	return url.PathUnescape(aws.ToString(out.PolicyDocument))
}

func (e *Editor) write(ctx context.Context, role, text string) (err error) {
	name := Name(e.Stack)
	logctx.From(ctx).Info("writing the policy", "role", role, "policy", name, "characters", len(text))
	if text != "" {
		_, err = e.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: &role, PolicyName: &name, PolicyDocument: &text})
	} else if _, err = e.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: &role, PolicyName: &name}); missing(err) {
		err = nil
	}
	return awscall.Explain(err, e.Stack.RoleARN(role))
}

// Settle waits until a write at the given time is in force.
func Settle(ctx context.Context, written time.Time) error {
	return wait.For{What: "IAM to settle", Every: settlePoll}.Until(ctx, func(context.Context) (bool, error) {
		return time.Since(written) >= SettleTime, nil
	})
}

func missing(err error) bool { return awscall.Code(err) == "NoSuchEntity" }
