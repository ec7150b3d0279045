package lightsaildeployment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lightsail/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/cfn/consent"
	"stackhand/internal/lightsail/containerservice"
)

// clockSlack allows for Lightsail's clock being behind CloudFormation's.
const clockSlack = 2 * time.Second

// errNothingToUndo ends the rollback of an update that deployed nothing, on a
// service that the stack may not deploy to. What runs there is somebody else's.
var errNothingToUndo = errors.New("the failed update deployed nothing")

// mustPrepare reports whether prepare has to run even if the deployment turns
// out to be running already: to take on a service, or to compare secrets' values.
//
// Otherwise any value will do for a secret. So its rotation alone causes no
// deployment, in an update or in a rollback.
func (a *attempt) mustPrepare(ctx context.Context) (bool, error) {
	wanted := a.req.Properties
	previous, _ := a.req.Previous()
	otherSecrets := !maps.Equal(wanted.secrets(), previous.secrets())
	switch {
	case !a.req.RollingBack && (a.req.PhysicalID != idPrefix+wanted.ServiceName || a.req.Revised):
		return true, nil
	case len(wanted.secrets()) == 0 || !wanted.describe(a.latest(), nil) && !wanted.describe(a.find(active), nil):
		return false, nil
	case a.req.RollingBack && otherSecrets:
		return a.startedInThisOperation(ctx, a.latest())
	case a.req.RollingBack || otherSecrets:
		return otherSecrets, nil
	}
	return a.retriesAnUpdate(ctx)
}

// retriesAnUpdate reports whether the stack's last update failed and was not
// rolled back. Then the previous properties may never have been deployed.
func (a *attempt) retriesAnUpdate(ctx context.Context) (bool, error) {
	stack, _ := a.req.Record()
	if stack == nil {
		return false, nil // this may be a rollback, which must not fail
	}
	for event, err := range stack.History.All(ctx) {
		if err != nil || event.Stable() || event.StackStatus == "UPDATE_FAILED" {
			return err == nil && !event.Stable(), err
		}
	}
	return false, nil
}

// prepare checks that the stack may deploy, and reads the secrets. It does so once.
func (a *attempt) prepare(ctx context.Context) error {
	if a.values != nil {
		return nil
	}
	if err := containerservice.CheckPrefix(a.service.Name, a.prefix); err != nil {
		return err
	}
	if err := a.checkConsent(ctx); err != nil {
		return err
	}
	values, err := a.readSecrets(ctx)
	if err != nil && a.req.RollingBack && awscall.Lasting(err) {
		values, err = a.earlierSecrets(ctx, err)
	}
	if err == nil {
		a.values = values
	}
	return err
}

// checkConsent lets a rollback replace the failed update's deployment without
// consent. But the rollback of an update that was refused must not deploy.
func (a *attempt) checkConsent(ctx context.Context) error {
	refusal := consent.Check(ctx, a.stacks, a.req, a.service.Target())
	if !a.req.RollingBack || !awscall.Lasting(refusal) {
		return refusal
	}
	if failed, ran := a.req.Previous(); ran && failed.ServiceName == a.service.Name && failed.describe(a.latest(), nil) {
		if ours, err := a.startedInThisOperation(ctx, a.latest()); ours || err != nil {
			return err
		}
	}
	return errNothingToUndo
}

// earlierSecrets gives a rollback that cannot read its secrets the values that
// the deployment had before the update. Lightsail still holds them.
func (a *attempt) earlierSecrets(ctx context.Context, unread error) (secretValues, error) {
	var earlier types.ContainerServiceDeployment
	for _, d := range a.deployments {
		if d.State == failed || !a.req.Properties.describe(d, nil) || aws.ToInt32(d.Version) < aws.ToInt32(earlier.Version) {
			continue
		}
		recent, err := a.startedInThisOperation(ctx, d)
		if err != nil {
			return nil, errors.Join(unread, err)
		}
		if !recent {
			earlier = d
		}
	}
	if earlier.Version == nil {
		return nil, unread
	}
	return a.req.Properties.secretsIn(earlier), a.req.Skip(fmt.Errorf("the secrets keep the values of deployment %d: %w", *earlier.Version, unread))
}

// startedInThisOperation goes by the events, since a rollback may move the stack's own time.
func (a *attempt) startedInThisOperation(ctx context.Context, d types.ContainerServiceDeployment) (bool, error) {
	stack, err := a.req.Record()
	if err != nil {
		return false, err
	}
	for event, err := range stack.History.Operation(ctx) {
		if err != nil || event.Time.Before(aws.ToTime(d.CreatedAt).Add(clockSlack)) {
			return err == nil, err
		}
	}
	return false, nil
}
