// Package ecrimage looks at an image in a private repository, with calls that only read.
package ecrimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/ecr/ecrpolicy"
)

// ErrNoImage is wrapped in a sentence that names the repository and the image.
var ErrNoImage = errors.New("has no active image")

// Reference returns the digest or tag that a pull of the image asks for.
func Reference(image ecrname.Image) string { return cmp.Or(image.Digest, image.Tag, "latest") }

func identifier(image ecrname.Image) []types.ImageIdentifier {
	reference := Reference(image)
	if image.Digest != "" {
		return []types.ImageIdentifier{{ImageDigest: &reference}}
	}
	return []types.ImageIdentifier{{ImageTag: &reference}}
}

// Find fails with ErrNoImage if the image is missing or archived, and with
// awscall.ErrMissing if its repository is missing.
func Find(ctx context.Context, api ecr.DescribeImagesAPIClient, image ecrname.Image, repositoryARN string) error {
	out, err := api.DescribeImages(ctx, &ecr.DescribeImagesInput{RepositoryName: &image.Repository, ImageIds: identifier(image)})
	if _, noImage := errors.AsType[*types.ImageNotFoundException](err); noImage || err == nil && !slices.ContainsFunc(out.ImageDetails, active) {
		return fmt.Errorf("repository %q %w %q", image.Repository, ErrNoImage, Reference(image))
	}
	return ecrpolicy.Explain(err, image.Repository, repositoryARN)
}

// active is false for an archived image, also while it is being restored.
func active(image types.ImageDetail) bool {
	return image.ImageStatus == "" || image.ImageStatus == types.ImageStatusActive
}
