package ecrautodelete

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
	"stackhand/internal/base/parallel"
)

const (
	batchSize = 100
	// inFlight is enough to delete one page while the next loads.
	inFlight = 24
	// maxWaiting bounds each list of images that wait for their indexes to
	// go, and so the memory. The rest are left to the next pass.
	maxWaiting = 10_000
	logEvery   = 10_000
)

// pass is one listing of the repository, deleting as it goes.
type pass struct {
	*emptier
	listed int

	// mu guards the rest while batches are in flight.
	mu       sync.Mutex
	progress int
	// blocked holds images that an index still referred to.
	blocked []string
	refused map[types.ImageFailureCode]int
	example types.ImageFailure
}

func (p *pass) run(ctx context.Context) error {
	children, err := p.deleteWhileListing(ctx)
	// Each round frees the next level of nested indexes.
	for before := 0; err == nil && len(p.blocked) > 0 && p.progress > before; {
		blocked := p.blocked
		before, p.blocked = p.progress, nil
		err = p.deleteAll(ctx, blocked)
	}
	if err != nil {
		return err
	}
	return p.deleteAll(ctx, children)
}

// deleteWhileListing deletes each page while the next one loads. Where a page
// has indexes, its other images are probably children of indexes on any page,
// so it returns those for later.
func (p *pass) deleteWhileListing(ctx context.Context) (children []string, err error) {
	batches := parallel.NewGroup(ctx, inFlight)
	var ready []string
	for images, listErr := range p.pages(ctx) {
		if listErr != nil || batches.Stopped() {
			err = listErr
			break
		}
		p.listed += len(images)
		hasIndexes := slices.ContainsFunc(images, isIndex)
		for _, image := range images {
			digest := aws.ToString(image.ImageDigest)
			if !hasIndexes || isIndex(image) {
				ready = append(ready, digest)
			} else if len(children) < maxWaiting {
				children = append(children, digest)
			}
		}
		whole := len(ready) - len(ready)%batchSize
		p.start(batches, ready[:whole])
		ready = slices.Clone(ready[whole:])
	}
	p.start(batches, ready)
	// A listing that the deadline broke off must not pass for an empty one.
	return children, cmp.Or(batches.Wait(), err, ctx.Err())
}

func isIndex(image types.ImageDetail) bool {
	mediaType := aws.ToString(image.ImageManifestMediaType)
	return mediaType == "application/vnd.oci.image.index.v1+json" ||
		mediaType == "application/vnd.docker.distribution.manifest.list.v2+json"
}

func (p *pass) deleteAll(ctx context.Context, digests []string) error {
	batches := parallel.NewGroup(ctx, inFlight)
	p.start(batches, digests)
	return batches.Wait()
}

func (p *pass) start(batches *parallel.Group, digests []string) {
	for batch := range slices.Chunk(digests, batchSize) {
		batches.Go(func(ctx context.Context) error { return p.deleteBatch(ctx, batch) })
	}
}

func (p *pass) deleteBatch(ctx context.Context, digests []string) error {
	ids := make([]types.ImageIdentifier, len(digests))
	for i := range digests {
		ids[i].ImageDigest = &digests[i]
	}
	var out *ecr.BatchDeleteImageOutput
	err := awscall.Redo(ctx, func(ctx context.Context) (err error) {
		if err := p.permit(ctx); err != nil {
			return err
		}
		out, err = p.ecr.BatchDeleteImage(awscall.Once(ctx), &ecr.BatchDeleteImageInput{RepositoryName: &p.name, ImageIds: ids})
		return awscall.Explain(err, p.arn)
	})
	if err != nil {
		return err
	}
	// The reply lists a deleted image once for each tag, so count the failures instead.
	deleted := len(digests) - len(out.Failures)
	if total := p.deleted.Add(int64(deleted)); total%logEvery < int64(deleted) {
		logctx.From(ctx).Info("emptying", "repository", p.name, "imagesDeleted", total)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress += deleted
	for _, failure := range out.Failures {
		p.noteFailure(failure)
	}
	return nil
}

func (p *pass) noteFailure(failure types.ImageFailure) {
	if failure.FailureCode == types.ImageFailureCodeImageNotFound {
		return
	}
	if p.refused == nil {
		p.refused = map[types.ImageFailureCode]int{}
	}
	p.refused[failure.FailureCode]++
	referenced := failure.FailureCode == types.ImageFailureCodeImageReferencedByManifestList
	if referenced && failure.ImageId != nil && len(p.blocked) < maxWaiting {
		p.blocked = append(p.blocked, aws.ToString(failure.ImageId.ImageDigest))
	}
	// An index that cannot go is the cause, and its children only the symptom.
	if !referenced || p.example.FailureCode == "" {
		p.example = failure
	}
}

// refusals describes a pass that deleted nothing.
func (p *pass) refusals() error {
	var counts []string
	for _, code := range slices.Sorted(maps.Keys(p.refused)) {
		counts = append(counts, fmt.Sprintf("%d %s", p.refused[code], code))
	}
	digest := aws.ToString(cmp.Or(p.example.ImageId, &types.ImageIdentifier{}).ImageDigest)
	return fmt.Errorf("%d images remain, which ECR refuses to delete (%s), such as %s: %s",
		p.listed, strings.Join(counts, ", "), digest, aws.ToString(p.example.FailureReason))
}
