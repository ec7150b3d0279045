package story

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/lightsail"
	"github.com/aws/aws-sdk-go-v2/service/lightsail/types"
)

func privateImage(ctx context.Context, c *chapter) {
	c.begin("Lightsail runs a private ECR image after one deploy")
	images, site := c.newStack(ctx, "images"), c.newStack(ctx, "site")
	app, service := c.newRepository(ctx, "app"), c.newService(ctx)

	c.step("Create a repository, and push an image")
	images.create(ctx, c.sharedRepository(app, "Owner", site.name))
	c.push(ctx, app, 3)

	c.step("Create a container service, its puller role, the grant and a deployment, in one stack")
	site.create(ctx, c.containerService(service, app))
	site.observeLightsailAnswers()
	c.expectPolicy(ctx, app, "Owner", 1)
	c.expectRunning(ctx, app)

	c.step("Delete the service's stack, and then the repository's")
	site.delete(ctx)
	site.ends(ctx, cfntypes.StackStatusDeleteComplete)
	c.expectPolicy(ctx, app, "Owner", 0)
	images.delete(ctx)
	images.ends(ctx, cfntypes.StackStatusDeleteComplete)
}

// describeService returns nil if the story's container service does not exist.
func (s *Story) describeService(ctx context.Context) (*types.ContainerService, error) {
	out, err := s.lightsail.GetContainerServices(ctx, &lightsail.GetContainerServicesInput{ServiceName: new(s.serviceName())})
	if err != nil || len(out.ContainerServices) == 0 {
		return nil, unless("NotFoundException", err, s.serviceName())
	}
	return &out.ContainerServices[0], nil
}

// newService takes the container service's name for the chapter, if it is free.
func (c *chapter) newService(ctx context.Context) string {
	c.do(func() error {
		existing, err := c.describeService(ctx)
		if existing != nil {
			return taken("container service", c.serviceName())
		}
		if err == nil {
			c.service = c.serviceName()
		}
		return err
	})
	return c.service
}

func (c *chapter) serviceIsGone(ctx context.Context) error {
	found, err := c.describeService(ctx)
	if found != nil && found.State != types.ContainerServiceStateDeleting {
		return errors.New("its stack did not delete it, and AWS bills for it")
	}
	return err
}

func (c *chapter) expectRunning(ctx context.Context, repository string) {
	c.do(func() error {
		found, err := c.describeService(ctx)
		if found == nil || found.CurrentDeployment == nil {
			return errors.Join(err, fmt.Errorf("container service %s shows no deployment", c.service))
		}
		c.check("the service", "is "+string(found.State), "is RUNNING")
		app := found.CurrentDeployment.Containers["app"]
		_, image, _ := strings.Cut(aws.ToString(app.Image), "/")
		got := fmt.Sprint(image, " ", app.Command, app.Environment, app.Ports)
		c.observe(deploymentRead, got == repository+":v1 [/idle] map[GREETING:hello] map[]", "the image, command, environment and ports read %s", got)
		return nil
	})
}

func (s *stack) observeLightsailAnswers() {
	created := func(logicalID string) bool { return s.find(logicalID, "CREATE_COMPLETE", "") != nil }

	reason := s.failure("PullAccess")
	if refused := strings.Contains(reason, "InvalidParameterException"); refused || created("PullAccess") {
		s.observe(newPrincipal, !refused, "%s", reason)
	}
	reason = s.failure("PullerRole") + s.failure("Deployment")
	if denied := strings.Contains(reason, "AccessDenied"); denied || created("Deployment") {
		s.observe(lightsailActions, !denied, "%s", reason)
	}
}
