package lightsailpullerrole

import (
	"context"

	"stackhand/internal/base/awscall"
	"stackhand/internal/cfn/consent"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

// allowsTurningOff is false for a service that has taken over the name since
// the claim was written. A claim from 0.1.0, or none, leaves it to the properties.
func (n Need) allowsTurningOff(s containerservice.Service) bool {
	return !n.KeepOn && (n.ServiceCreated == 0 || n.ServiceCreated == s.Created.UnixMilli())
}

// checkConsent fails if the request newly asks for DeactivateOnDelete, on a
// service that the stack neither owns nor is let into. Turning a role on takes
// nothing away from anyone, so that needs no consent.
func (r resource) checkConsent(ctx context.Context, req request, claimed Need) error {
	if !req.Properties.DeactivateOnDelete || req.RollingBack {
		return nil
	}
	s, err := containerservice.Get(ctx, r.lightsail, req.Properties.ServiceName)
	if err != nil {
		return err
	}
	previous, valid := req.Previous()
	if req.PhysicalID == idPrefix+s.Name && valid && previous == req.Properties && claimed.allowsTurningOff(s) {
		return nil
	}
	// With rollback disabled, a retry or a Delete may bring these properties however
	// this request ends. So the claim says to keep the role on until the request succeeds.
	if claimed != (Need{}) && !claimed.KeepOn {
		claimed.KeepOn = true
		if err := r.store.Hold(ctx, leaseName(s.Name), req.Confirm, func(ctx context.Context, lease *state.Lease) error {
			return r.claims.Claim(ctx, lease, claimName(s.Name, req), claimed)
		}); err != nil {
			return err
		}
	}
	return consent.Check(ctx, r.stacks, req, s.Target())
}

// mayTurnOff reports whether the resource's claim lets its Delete turn the role off.
func (r resource) mayTurnOff(ctx context.Context, req request, service string) (bool, error) {
	claimed, _, err := r.claims.Get(ctx, claimName(service, req))
	if claimed.KeepOn || err != nil && !awscall.Lasting(err) {
		return false, err
	}
	s, err := containerservice.Get(ctx, r.lightsail, service)
	if awscall.Lasting(err) {
		return true, nil // so that the claim goes, and turnOff reports the error
	}
	return claimed.allowsTurningOff(s), err
}
