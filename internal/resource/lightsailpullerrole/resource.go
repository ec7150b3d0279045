// Package lightsailpullerrole is Custom::LightsailImagePullerRole. It turns on
// the role with which a container service pulls from ECR, and answers with the
// role's ARN once there is one.
package lightsailpullerrole

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

// Type is the resource's type in a template.
const Type = "Custom::LightsailImagePullerRole"

const idPrefix = "lightsail-puller-role:"

// Settings configures the function.
type Settings struct {
	customresource.Settings
	Store *state.Store
	// ServicePrefix is the prefix of the services that may be changed.
	ServicePrefix string
}

// New returns the function's handler.
func New(cfg aws.Config, settings Settings) *customresource.Handler {
	cfg = awscall.Configure(cfg)
	return customresource.New(cfg, settings.Settings, resource{NewRoles(cfg, settings.Store, settings.ServicePrefix)})
}

type properties struct {
	ServiceName        string
	DeactivateOnDelete bool
}

func (p properties) Validate() error { return containerservice.CheckName(p.ServiceName) }

type request = customresource.Request[properties]

type resource struct{ *Roles }

// Apply turns the role on if it is off, and records that this resource needs it.
func (r resource) Apply(ctx context.Context, req request) (customresource.Result, error) {
	name := req.Properties.ServiceName
	key := recordKey(name, req)
	recorded, _, _ := state.Get[record](ctx, r.store, key) // one that cannot be read is written afresh

	own := record{Owner: state.Owner{StackID: req.Stack.ARN, LogicalID: req.LogicalID, PhysicalID: idPrefix + name}}
	err := r.turnOn(ctx, name, req.Confirm, func(ctx context.Context, roleARN string) error {
		if own.PrincipalARN = roleARN; own == recorded {
			return nil
		}
		if err := req.Confirm(ctx); err != nil {
			return err
		}
		return parallel.Do(ctx,
			func(ctx context.Context) error { return r.store.Put(ctx, key, own) },
			func(ctx context.Context) error { return containerservice.RememberPuller(ctx, r.store, roleARN, name) },
		)
	})

	reason := fmt.Sprintf("the puller role of %q is on", name)
	if err != nil {
		if !req.RollingBack || ctx.Err() != nil {
			return customresource.Result{}, err
		}
		// An Update only turns a role on, so its rollback has nothing to undo and must not fail.
		s, _ := containerservice.Get(ctx, r.lightsail, name) // if it cannot be read, the record has the last ARN
		own.PrincipalARN, reason = cmp.Or(s.PullerARN, recorded.PrincipalARN, "unavailable"), "warning: "+err.Error()
	}
	// No Delete comes for the service that a failed or cancelled Update was moving to.
	if failed, ok := req.FailedUpdate(ctx); ok && failed.ServiceName != name {
		if _, err := r.forget(ctx, req, failed.ServiceName); err != nil {
			logctx.From(ctx).Warn("a record may be left behind", "service", failed.ServiceName, "error", err.Error())
		}
	}
	return customresource.Result{PhysicalID: own.PhysicalID, Attributes: map[string]string{"PrincipalArn": own.PrincipalARN}, Reason: reason}, nil
}

// Delete removes the record. It turns the role off only if it is asked to, and
// no other resource needs the role.
func (r resource) Delete(ctx context.Context, req request) (customresource.Result, error) {
	name, issued := strings.CutPrefix(req.PhysicalID, idPrefix)
	if !issued {
		name = req.Properties.ServiceName
	}
	nothing := customresource.Result{Reason: "nothing was created"}
	if containerservice.CheckName(name) != nil {
		return nothing, nil
	}

	recorded, err := r.forget(ctx, req, name)
	switch {
	case !issued && !recorded && ctx.Err() == nil:
		return nothing, nil // what stopped Create must not stop its rollback
	case err != nil:
		return customresource.Result{}, err
	case !req.Properties.DeactivateOnDelete:
		return customresource.Result{Reason: fmt.Sprintf("left the puller role of %q as it is", name)}, nil
	}
	reason, err := r.turnOff(ctx, name, req.Confirm)
	return customresource.Result{Reason: reason}, err
}

// forget removes the resource's record for a service, and reports whether there
// was one. Under the lease, a cancelled request has either written it or will not.
func (r resource) forget(ctx context.Context, req request, service string) (recorded bool, err error) {
	key := recordKey(service, req)
	err = r.store.Hold(ctx, leaseName(service), func(ctx context.Context, _ *state.Lease) error {
		_, found, err := state.Get[record](ctx, r.store, key)
		if err != nil || !found {
			return err
		}
		recorded = true
		if err := req.Confirm(ctx); err != nil {
			return err
		}
		return r.store.Delete(ctx, key)
	})
	return recorded, err
}

func recordKey(service string, req request) state.Key {
	return state.Key{Kind: recordKind, Name: recordPrefix(service) + req.Stack.ARN + "#" + req.LogicalID}
}
