package ecrpullaccess

import (
	"stackhand/internal/iam/sharedpolicy"
	"stackhand/internal/lightsail/containerservice"
)

// PutBack makes the grant's statement in doc what repair would make it, and
// reports whether that took a change. services is called only for a puller role.
func (g Grant) PutBack(doc *sharedpolicy.Document, services func() (containerservice.Services, error)) (drifted bool, err error) {
	who, err := resolve(g.Principals, services)
	return err == nil && g.putIn(doc, who, anyone), err
}
