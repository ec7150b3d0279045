package lightsailpullerrole

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lightsail"
	"github.com/aws/aws-sdk-go-v2/service/lightsail/types"

	"stackhand/internal/base/logctx"
	"stackhand/internal/base/wait"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

const (
	recordKind = "puller-role"
	// readLag is how long a service may read as it did before an update.
	readLag = 2 * time.Second
)

var errNotNeeded = errors.New("no resource needs the role")

// record says that a custom resource needs a service's role to be on.
type record struct {
	state.Owner
	PrincipalARN string `json:"principalArn"`
}

func recordPrefix(service string) string { return service + "#" }

type lightsailAPI interface {
	containerservice.API
	UpdateContainerService(context.Context, *lightsail.UpdateContainerServiceInput, ...func(*lightsail.Options)) (*lightsail.UpdateContainerServiceOutput, error)
}

// Roles switches puller roles, for the resource and for repair.
//
// Several resources may rely on one role. Each switch and each record is
// written under the service's lease, so that a role is never turned off
// between another resource finding it on and recording that it needs it.
type Roles struct {
	lightsail lightsailAPI
	stacks    *stackrecord.Reader
	store     *state.Store
	prefix    string
}

// NewRoles returns Roles for the services whose names start with prefix.
func NewRoles(cfg aws.Config, store *state.Store, prefix string) *Roles {
	return &Roles{lightsail: lightsail.NewFromConfig(cfg), stacks: stackrecord.NewReader(cfg), store: store, prefix: prefix}
}

// Restore turns a service's role back on, if a resource needs it.
func (r *Roles) Restore(ctx context.Context, name string) error {
	needed := func(ctx context.Context) error {
		_, err := r.neededBy(ctx, name)
		return err
	}
	err := needed(ctx)
	if err == nil {
		err = r.turnOn(ctx, name, needed, func(context.Context, string) error { return nil })
	}
	if errors.Is(err, errNotNeeded) || errors.Is(err, containerservice.ErrMissing) {
		return nil
	}
	return err
}

// turnOn waits until the role is on and has an ARN, then calls ready under the lease.
func (r *Roles) turnOn(ctx context.Context, name string, confirm func(context.Context) error, ready func(ctx context.Context, roleARN string) error) error {
	if err := containerservice.CheckPrefix(name, r.prefix); err != nil {
		return err
	}
	return r.whenSettled(ctx, name, func(ctx context.Context, s containerservice.Service, lease *state.Lease) (bool, error) {
		if s.PullerOn {
			return true, ready(ctx, s.PullerARN)
		}
		return false, r.set(ctx, s, true, confirm, lease)
	})
}

// turnOff turns the role off unless a resource needs it, and says which it did.
func (r *Roles) turnOff(ctx context.Context, name string, confirm func(context.Context) error) (reason string, err error) {
	if err := containerservice.CheckPrefix(name, r.prefix); err != nil {
		return "warning: left the puller role as it is: " + err.Error(), nil
	}
	reason = fmt.Sprintf("the puller role of %q is off", name)
	err = r.whenSettled(ctx, name, func(ctx context.Context, s containerservice.Service, lease *state.Lease) (bool, error) {
		if !s.PullerOn {
			return true, nil
		}
		other, err := r.neededBy(ctx, name)
		if errors.Is(err, errNotNeeded) {
			return false, r.set(ctx, s, false, confirm, lease)
		}
		reason = fmt.Sprintf("left the puller role of %q on: %s in %s needs it", name, other.LogicalID, other.StackID)
		return true, err
	})
	if errors.Is(err, containerservice.ErrMissing) {
		return err.Error(), nil
	}
	return reason, err
}

// whenSettled calls step under the lease, each time that the service is
// settled, until step is done. The waiting is outside the lease.
func (r *Roles) whenSettled(ctx context.Context, name string, step func(context.Context, containerservice.Service, *state.Lease) (bool, error)) error {
	patience := wait.For{What: fmt.Sprintf("container service %q and its puller role to settle", name)}
	return containerservice.Watch(ctx, r.lightsail, name, patience, func(ctx context.Context, s containerservice.Service) (done bool, err error) {
		if !s.Settled() {
			return false, nil
		}
		err = r.store.Hold(ctx, leaseName(name), func(ctx context.Context, lease *state.Lease) error {
			s, err := containerservice.Get(ctx, r.lightsail, name)
			if err == nil && s.Settled() {
				done, err = step(ctx, s, lease)
			}
			return err
		})
		return done, err
	})
}

func leaseName(service string) string { return "container-service/" + service }

func (r *Roles) set(ctx context.Context, s containerservice.Service, on bool, confirm func(context.Context) error, lease *state.Lease) error {
	if err := confirm(ctx); err != nil {
		return err
	}
	logctx.From(ctx).Info("switching the puller role", "service", s.Name, "on", on)
	lease.Linger(readLag)
	_, err := r.lightsail.UpdateContainerService(ctx, &lightsail.UpdateContainerServiceInput{
		ServiceName:           &s.Name,
		PrivateRegistryAccess: &types.PrivateRegistryAccessRequest{EcrImagePullerRole: &types.ContainerServiceECRImagePullerRoleRequest{IsActive: &on}},
	})
	return containerservice.Explain(err, s)
}

// neededBy returns a resource that needs the role, or errNotNeeded.
func (r *Roles) neededBy(ctx context.Context, name string) (state.Owner, error) {
	records, unknown := state.List[record](ctx, r.store, recordKind, recordPrefix(name))
	for _, record := range records {
		exists, err := record.Exists(ctx, r.stacks)
		if exists {
			return record.Owner, nil
		}
		unknown = cmp.Or(unknown, err)
	}
	return state.Owner{}, cmp.Or(unknown, errNotNeeded)
}
