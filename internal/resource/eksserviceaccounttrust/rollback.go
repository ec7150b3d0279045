package eksserviceaccounttrust

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"stackhand/internal/base/awscall"
	"stackhand/internal/iam/iamrole"
)

// withdrawTime outlasts a lease and IAM's lag, and keeps a best effort from
// holding up a rollback.
const withdrawTime = 2 * maxLag

// rollBack undoes an update, and returns its warnings. unread is why the role
// or the earlier grant could not be read.
func (r *resource) rollBack(ctx context.Context, req request, earlier grant, unread error) (string, error) {
	left := r.withdraw(ctx, req)
	unrestored, err := r.restore(ctx, req, earlier, unread)
	return strings.TrimSpace(left + "\n" + unrestored), err
}

// withdraw removes the statement from the role that a failed Update was moving
// to, for which no Delete will come. It returns a warning if it cannot.
func (r *resource) withdraw(ctx context.Context, req request) string {
	failed, ok := req.FailedUpdate(ctx)
	name := failed.trimmed().RoleName
	if !ok || !roleName.MatchString(name) || strings.EqualFold(name, req.Properties.RoleName) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, withdrawTime)
	defer cancel()
	if _, err := r.set(ctx, req, name, nil); err != nil && !errors.Is(err, iamrole.ErrMissing) {
		return fmt.Sprintf("warning: statement %s may be left on role %q: %v", sid(req), name, err)
	}
	return ""
}

// restore puts the earlier statement back. What has vanished or been forbidden
// since is a warning, because no retry of the rollback would get past it.
func (r *resource) restore(ctx context.Context, req request, earlier grant, err error) (string, error) {
	if err == nil {
		_, err = r.set(ctx, req, req.Properties.RoleName, &earlier.statement)
	}
	switch {
	case errors.Is(err, errNoCluster), errors.Is(err, iamrole.ErrNoConsent):
		// The trust that the failed update gave must not outlive it.
		_, unremoved := r.set(ctx, req, req.Properties.RoleName, nil)
		err = errors.Join(err, unremoved)
	case !errors.Is(err, iamrole.ErrMissing) && !awscall.Denied(err):
		return "", err
	}
	return warning("the earlier trust was not restored", err)
}
