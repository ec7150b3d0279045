package containerservice

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/lightsail"
	"github.com/aws/aws-sdk-go-v2/service/lightsail/types"
)

// DeploymentsAPI is the one call that listing deployments takes.
type DeploymentsAPI interface {
	GetContainerServiceDeployments(context.Context, *lightsail.GetContainerServiceDeploymentsInput, ...func(*lightsail.Options)) (*lightsail.GetContainerServiceDeploymentsOutput, error)
}

// Deployments lists a service's deployments, in no stated order. Their
// environments may hold secrets, so they must not be printed or logged.
func Deployments(ctx context.Context, api DeploymentsAPI, s Service) ([]types.ContainerServiceDeployment, error) {
	out, err := api.GetContainerServiceDeployments(ctx, &lightsail.GetContainerServiceDeploymentsInput{ServiceName: &s.Name})
	if err != nil {
		return nil, Explain(err, s)
	}
	return out.Deployments, nil
}
