package lightsaildeployment

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/lightsail/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/lightsail/containerservice"
)

// explainRefusal words an error from starting a deployment. Lightsail's message
// may quote what it was sent, in any form, so it is left out if that had an environment.
func explainRefusal(err error, s containerservice.Service, sent map[string]types.Container) error {
	err = containerservice.Explain(err, s)
	if awscall.Code(err) == "" {
		return err
	}
	for _, c := range sent {
		if len(c.Environment) > 0 {
			return reworded{err, fmt.Sprintf("lightsail:CreateContainerServiceDeployment on %s: %s (Lightsail's message may quote an environment value, so read it in CloudTrail's event for this call)",
				s.ARN, awscall.Code(err))}
		}
	}
	return err
}

// reworded hides the text of an error that may quote a secret, but keeps its kind.
type reworded struct {
	cause error
	text  string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }
