// Package ecrautodelete is Custom::ECRAutoDeleteImages. It empties a repository
// when, and only when, CloudFormation's records prove that it is about to go.
package ecrautodelete

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/parallel"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/cfn/stackrecord"
	"stackhand/internal/ecr/ecrname"
)

// Type is the resource's type in a template.
const Type = "Custom::ECRAutoDeleteImages"

// consentTag, set to a stack's name, lets that stack empty a repository that it does not own.
const consentTag = "stackhand:auto-delete-images"

// Settings configures the function.
type Settings struct {
	customresource.Settings
	// RepositoryPrefix is the prefix that the function's role may delete under.
	RepositoryPrefix string
}

// New returns the function's handler.
func New(cfg aws.Config, settings Settings) *customresource.Handler {
	cfg = awscall.Configure(cfg)
	return customresource.New(cfg, settings.Settings, &resource{
		ecr:     ecr.NewFromConfig(cfg),
		records: stackrecord.NewReader(cfg),
		prefix:  settings.RepositoryPrefix,
	})
}

// Properties are the resource's.
type Properties struct{ RepositoryName string }

// Validate implements customresource.Properties.
func (p Properties) Validate() error { return ecrname.Check(p.RepositoryName) }

// Target implements customresource.Properties.
func (p Properties) Target() string { return p.RepositoryName }

type request = customresource.Request[Properties]

type ecrAPI interface {
	ecr.DescribeImagesAPIClient
	BatchDeleteImage(context.Context, *ecr.BatchDeleteImageInput, ...func(*ecr.Options)) (*ecr.BatchDeleteImageOutput, error)
	ListTagsForResource(context.Context, *ecr.ListTagsForResourceInput, ...func(*ecr.Options)) (*ecr.ListTagsForResourceOutput, error)
}

type resource struct {
	ecr     ecrAPI
	records *stackrecord.Reader
	prefix  string
}

func (*resource) Issued(physicalID string) bool {
	_, ok := parseID(physicalID)
	return ok
}

// Apply deletes nothing. It issues an id, and forecasts what deleting the stack will do.
func (r *resource) Apply(ctx context.Context, req request) (customresource.Result, error) {
	name := req.Properties.RepositoryName
	old, hadID := parseID(req.PhysicalID)
	renamed := hadID && old.repository != name

	f, err := r.forecast(ctx, req, name)
	if err == nil && !hadID && !f.owned && !f.consent {
		err = notOwned(name, req.Stack.Name, f.missing)
	}
	if !hadID || renamed {
		err = errors.Join(err, ecrname.CheckPrefix(name, r.prefix))
	}

	result := customresource.Result{
		PhysicalID: req.PhysicalID,
		Attributes: map[string]string{
			"RepositoryArn":         req.Stack.RepositoryARN(name),
			"PreviousRepositoryArn": "",
			"OnStackDelete":         f.onStackDelete(),
		},
	}
	if !hadID || renamed {
		result.PhysicalID = physicalID{repository: name, policies: f.policies}.String()
	}
	if renamed {
		result.Attributes["PreviousRepositoryArn"] = req.Stack.RepositoryARN(old.repository)
	}
	result.InPlace = hadID && !renamed
	return result, err
}

func notOwned(name, stack string, missing bool) error {
	if missing {
		return fmt.Errorf("repository %q does not exist: use !Ref to a repository in stack %q, or create it with the tag %s=%s", name, stack, consentTag, stack)
	}
	return fmt.Errorf("repository %q is not in stack %q: use !Ref, or tag it %s=%s", name, stack, consentTag, stack)
}

// Delete empties the repository that the id names, if the decision table says so.
func (r *resource) Delete(ctx context.Context, req request) (customresource.Result, error) {
	id, ours := parseID(req.PhysicalID)
	if !ours {
		return deleted(req, "kept", "no images deleted: this resource never took charge of a repository"), nil
	}

	// The first page is only read here. It saves a round trip, and shows whether the repository exists.
	var (
		e                    = newEmptier(r.ecr, id.repository, req.Stack.RepositoryARN(id.repository), req.Memo("imagesDeleted"))
		f                    facts
		unlisted, unreadable error
	)
	err := parallel.Do(ctx,
		func(ctx context.Context) error { unlisted = e.prefetch(ctx); return nil },
		func(ctx context.Context) error { f, unreadable = r.gather(ctx, req, id); return nil },
	)
	switch {
	case err != nil:
		return customresource.Result{}, err
	case missing(unlisted):
		return deleted(req, "missing", fmt.Sprintf("repository %q does not exist", id.repository)), nil
	case unreadable != nil:
		return customresource.Result{}, fmt.Errorf("kept the images in %q, since the records cannot be read: %w", id.repository, unreadable)
	}

	empty, why := decide(f)
	if !empty {
		return deleted(req, "kept", fmt.Sprintf("kept the images in %q: %s", id.repository, why)), nil
	}
	err = unlisted
	if err == nil {
		err = e.empty(ctx)
	}
	if err != nil && !missing(err) {
		return customresource.Result{}, fmt.Errorf("repository %q is not empty (%d images deleted): %w", id.repository, req.Memo("imagesDeleted").Load(), err)
	}
	return deleted(req, "emptied", fmt.Sprintf("deleted %d images from %q: %s", req.Memo("imagesDeleted").Load(), id.repository, why)), nil
}

func deleted(req request, outcome, reason string) customresource.Result {
	return customresource.Result{
		Attributes: map[string]string{"Outcome": outcome, "ImagesDeleted": strconv.FormatInt(req.Memo("imagesDeleted").Load(), 10)},
		Reason:     reason,
	}
}

func missing(err error) bool {
	_, ok := errors.AsType[*types.RepositoryNotFoundException](err)
	return ok
}
