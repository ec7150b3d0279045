package story

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"stackhand/internal/base/awscall"
)

// longestRepository is the longest of the short names that the chapters give their repositories.
const longestRepository = "storefront"

const gone = "is gone"

func holds(images int) string { return fmt.Sprintf("holds %d images", images) }

func noRepository(err error) bool {
	_, is := errors.AsType[*types.RepositoryNotFoundException](err)
	return is
}

// describeRepository returns nil if there is no such repository.
func (s *Story) describeRepository(ctx context.Context, name string) (*types.Repository, error) {
	out, err := s.ecr.DescribeRepositories(ctx, &ecr.DescribeRepositoriesInput{RepositoryNames: []string{name}})
	switch {
	case noRepository(err):
		return nil, nil
	case err != nil || len(out.Repositories) == 0:
		return nil, awscall.Explain(err, name)
	}
	return &out.Repositories[0], nil
}

// newRepository takes a repository's name for the chapter, if it is free. A stack then creates it.
func (c *chapter) newRepository(ctx context.Context, short string) string {
	name := c.repositoryName(short)
	c.do(func() error {
		existing, err := c.describeRepository(ctx, name)
		if existing != nil {
			return taken("repository", name)
		}
		if err == nil {
			c.repositories = append(c.repositories, name)
		}
		return err
	})
	return name
}

// expect checks that a repository is gone, or holds so many images that are not archived.
func (c *chapter) expect(ctx context.Context, name, want string) {
	c.do(func() error {
		out, err := c.ecr.DescribeImages(ctx, &ecr.DescribeImagesInput{RepositoryName: &name})
		switch {
		case noRepository(err):
			c.check(name, gone, want)
		case err == nil:
			c.check(name, holds(len(out.ImageDetails)), want)
		default:
			return awscall.Explain(err, name)
		}
		return nil
	})
}

// archive archives the image tagged v1, and looks for it as the provider does.
func (c *chapter) archive(ctx context.Context, name string) {
	c.do(func() error {
		_, err := c.ecr.UpdateImageStorageClass(ctx, &ecr.UpdateImageStorageClassInput{
			RepositoryName: &name, ImageId: &types.ImageIdentifier{ImageTag: new("v1")}, TargetStorageClass: types.TargetStorageClassArchive,
		})
		if awscall.Lasting(err) { // not every region or caller can
			c.skip(archivedListed, awscall.Explain(err, name).Error())
			return nil
		} else if err != nil {
			return awscall.Explain(err, name)
		}
		out, err := c.ecr.DescribeImages(ctx, &ecr.DescribeImagesInput{RepositoryName: &name, Filter: &types.DescribeImagesFilter{ImageStatus: types.ImageStatusFilterAny}})
		refused := awscall.Code(err) == "InvalidParameterException" || awscall.Code(err) == "ValidationException"
		if err != nil && !refused {
			return awscall.Explain(err, name)
		}
		listed := err == nil && slices.ContainsFunc(out.ImageDetails, func(i types.ImageDetail) bool { return slices.Contains(i.ImageTags, "v1") })
		c.observe(archivedListed, refused || listed, "the archived image is not listed")
		return nil
	})
}

// observeCreationTime is for a repository that the stack's latest operation created.
func (s *stack) observeCreationTime(ctx context.Context, logicalID, name string) {
	s.do(func() error {
		found, err := s.describeRepository(ctx, name)
		if complete := s.find(logicalID, "CREATE_COMPLETE", ""); found != nil && complete != nil {
			created := aws.ToTime(found.CreatedAt)
			s.observe(creationTime, !created.After(complete.time), "ECR says %s, and the event %s", created, complete.time)
		}
		return err
	})
}
