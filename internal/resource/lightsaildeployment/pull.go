package lightsaildeployment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/ecr/ecrpolicy"
	"stackhand/internal/lightsail/containerservice"
)

// errCannotPull is found before deploying, since Lightsail would take minutes
// to fail and then say only "Canceled".
var errCannotPull = errors.New("cannot pull")

// pullCheck is what canPull keeps from one poll to the next.
type pullCheck struct {
	imagesExist  bool
	lackingSince time.Time
}

// canPull reports whether the service is stable and able to pull every private
// image. A missing image is an error at once; a missing role or grant, after RepairTime.
func (a *attempt) canPull(ctx context.Context) (bool, error) {
	if !a.pull.imagesExist {
		if err := a.eachPrivateImage(ctx, a.checkImage); err != nil {
			return false, err
		}
		a.pull.imagesExist = true
	}
	if !a.service.Stable() {
		a.pull.lackingSince = time.Time{}
		return false, nil
	}
	lacking := a.eachPrivateImage(ctx, a.checkGrant)
	switch {
	case !errors.Is(lacking, errCannotPull):
		return lacking == nil, lacking
	case a.pull.lackingSince.IsZero():
		a.pull.lackingSince = time.Now()
		logctx.From(ctx).Info("waiting for repair", "why", lacking.Error())
	case time.Since(a.pull.lackingSince) >= containerservice.RepairTime:
		return false, lacking
	}
	return false, nil
}

// eachPrivateImage checks all at once, and reports every image that cannot be pulled.
func (a *attempt) eachPrivateImage(ctx context.Context, check func(context.Context, ecrname.Image) error) error {
	containers := a.req.Properties.Containers
	findings := make([]error, len(containers))
	group := parallel.NewGroup(ctx, len(containers))
	for i, c := range containers {
		if image, private := ecrname.ParseImage(strings.TrimSpace(c.Image)); private {
			group.Go(func(ctx context.Context) error {
				err := check(ctx, image)
				if !errors.Is(err, errCannotPull) {
					return err
				}
				findings[i] = fmt.Errorf("container %q %w", c.ContainerName, err)
				return nil
			})
		}
	}
	return cmp.Or(group.Wait(), errors.Join(findings...))
}

func cannotPull(format string, args ...any) error {
	return fmt.Errorf("%w its image: %s", errCannotPull, fmt.Sprintf(format, args...))
}

func (a *attempt) checkImage(ctx context.Context, image ecrname.Image) error {
	if image.Region != a.req.Stack.Region {
		return cannotPull("the repository is in %s, and Lightsail pulls only from the service's region, %s", image.Region, a.req.Stack.Region)
	}
	if image.Account != a.req.Stack.Account {
		return nil // another account's repository is not ours to read
	}
	reference := cmp.Or(image.Digest, image.Tag, "latest")
	id := types.ImageIdentifier{ImageTag: &reference}
	if image.Digest != "" {
		id = types.ImageIdentifier{ImageDigest: &reference}
	}
	out, err := a.ecr.DescribeImages(ctx, &ecr.DescribeImagesInput{RepositoryName: &image.Repository, ImageIds: []types.ImageIdentifier{id}})
	_, noImage := errors.AsType[*types.ImageNotFoundException](err)
	switch err = ecrpolicy.Explain(err, image.Repository, a.req.Stack.RepositoryARN(image.Repository)); {
	case errors.Is(err, awscall.ErrMissing):
		return cannotPull("%v", err)
	case noImage || err == nil && !slices.ContainsFunc(out.ImageDetails, pullable):
		return cannotPull("repository %q has no active image %q: push it first. "+
			"If this stack creates the repository, deploy, push, then deploy again, as in examples/lightsail-from-nothing.yaml. "+
			"If this update renames it, see \"Renaming a repository\" in docs/lightsail-deployment.md", image.Repository, reference)
	}
	return err
}

// pullable is false for an archived image, also while it is being restored.
func pullable(image types.ImageDetail) bool {
	return image.ImageStatus == "" || image.ImageStatus == types.ImageStatusActive
}

func (a *attempt) checkGrant(ctx context.Context, image ecrname.Image) error {
	role := a.service.PullerARN
	if role == "" {
		return cannotPull("the puller role of %q is off: add a Custom::LightsailImagePullerRole, or change its Revision", a.service.Name)
	}
	if image.Account != a.req.Stack.Account {
		return nil
	}
	doc, err := ecrpolicy.New(a.ecr, nil, image.Repository, a.req.Stack.RepositoryARN(image.Repository)).Peek(ctx)
	if errors.Is(err, awscall.ErrMissing) {
		return cannotPull("%v", err)
	}
	if err != nil {
		return err
	}
	for _, action := range ecrpolicy.PullActions {
		if !doc.MayAllow(role, action) {
			return cannotPull("the policy of %q does not allow %s to %s: depend on a Custom::ECRPullAccess, or change its Revision", image.Repository, action, role)
		}
	}
	return nil
}
