package taskpolicy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/iam/iamrole"
)

const (
	// OptInTag lets the function write to a role on which it is "true".
	OptInTag = "stackhand:task-access"
	// MaxSize is how many characters a role's inline policies may have in all.
	MaxSize = 10240

	readsInFlight = 8
)

// ErrNoRoom means that a role's inline policies would pass MaxSize.
var ErrNoRoom = errors.New("has no room")

// Size counts a policy's characters as IAM does, without white space.
func Size(text string) int { return utf8.RuneCountInString(strings.Join(strings.Fields(text), "")) }

// check says why IAM would refuse a write, more clearly than IAM does.
func (e *Editor) check(ctx context.Context, role, before, after string) error {
	var refusals [2]error
	err := parallel.Do(ctx,
		func(ctx context.Context) error { refusals[0] = e.checkRole(ctx, role); return nil },
		func(ctx context.Context) error {
			refusals[1] = e.checkRoom(ctx, role, Size(before), Size(after))
			return nil
		},
	)
	return errors.Join(err, refusals[0], refusals[1])
}

func (e *Editor) checkRole(ctx context.Context, name string) error {
	role, err := iamrole.Read(ctx, e.IAM, e.Stack, name)
	if err != nil {
		return err
	}
	var problem string
	if role.Tag(OptInTag) != "true" {
		problem = "tag it " + OptInTag + "=true"
	}
	return role.CheckConsent(e.Boundary, problem)
}

func (e *Editor) checkRoom(ctx context.Context, role string, before, after int) error {
	if after <= before {
		return nil
	}
	others, err := e.othersSize(ctx, role)
	if err != nil || others+after <= MaxSize {
		return err
	}
	return fmt.Errorf("role %q %w: this stack's policy would grow from %d to %d characters, its other inline policies take %d, and IAM allows %d in all: "+
		"move those to managed policies, change less in one deployment, or keep several values in one secret", role, ErrNoRoom, before, after, others, MaxSize)
}

func (e *Editor) othersSize(ctx context.Context, role string) (int, error) {
	var names []string
	for pages := iam.NewListRolePoliciesPaginator(e.IAM, &iam.ListRolePoliciesInput{RoleName: &role}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if missing(err) {
			return 0, nil // checkRole says so
		}
		if err != nil {
			return 0, awscall.Explain(err, e.Stack.RoleARN(role))
		}
		names = append(names, page.PolicyNames...)
	}
	var total atomic.Int64
	reads := parallel.NewGroup(ctx, readsInFlight)
	for _, name := range names {
		if name != Name(e.Stack) {
			reads.Go(func(ctx context.Context) error {
				text, err := e.text(ctx, role, name)
				total.Add(int64(Size(text)))
				return err
			})
		}
	}
	err := reads.Wait()
	return int(total.Load()), err
}
