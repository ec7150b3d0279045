package lightsailpullerrole

import (
	"context"
	"errors"
	"slices"
	"strings"

	"stackhand/internal/base/awscall"
	"stackhand/internal/cfn/consent"
	"stackhand/internal/lightsail/containerservice"
	"stackhand/internal/state"
)

// needsConsent reports whether the request newly asks for DeactivateOnDelete.
// Turning a role on takes nothing away from anyone, so it needs none.
func needsConsent(req request, claimed Need) bool {
	had := req.PhysicalID == idPrefix+req.Properties.ServiceName && req.Previous().DeactivateOnDelete && !claimed.Refused
	return req.Properties.DeactivateOnDelete && !had && !req.RollingBack
}

// checkConsent fails unless the stack owns the service, or is let into it.
func (r resource) checkConsent(ctx context.Context, req request) error {
	s, err := containerservice.Get(ctx, r.lightsail, req.Properties.ServiceName)
	if err == nil {
		err = consent.Check(ctx, r.stacks, req, s.Target())
	}
	if awscall.Lasting(err) {
		return errors.Join(err, r.noteRefusal(ctx, req))
	}
	return err
}

// noteRefusal marks the resource's claims. With rollback disabled no Update
// takes the refused properties back, so the Delete may arrive with them.
func (r resource) noteRefusal(ctx context.Context, req request) error {
	services := []string{req.Properties.ServiceName}
	if req.PhysicalID != "" && !req.Previous().DeactivateOnDelete {
		services = append(services, strings.TrimPrefix(req.PhysicalID, idPrefix))
	}
	for _, service := range slices.Compact(services) {
		err := r.store.Hold(ctx, leaseName(service), req.Confirm, func(ctx context.Context, lease *state.Lease) error {
			need, found, err := r.claims.Get(ctx, claimName(service, req))
			if !found || err != nil {
				return err
			}
			need.Refused = true
			return r.claims.Claim(ctx, lease, claimName(service, req), need)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
