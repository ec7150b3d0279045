package ecrautodelete

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/wait"
)

const (
	// imagesDeleted names the count that lasts across invocations.
	imagesDeleted = "imagesDeleted"

	pageSize = 1000
	// maxPasses is far more than any repository needs, unless pushes keep coming.
	maxPasses = 50
	// listingLag is how long a deleted image may go on being listed.
	listingLag = 30 * time.Second
	// checkLifetime is how long a check, or a prefetched page, is relied on.
	checkLifetime = 10 * time.Second
)

// emptier deletes every image in one repository.
type emptier struct {
	ecr       ecrAPI
	name, arn string
	deleted   *atomic.Int64

	// statuses are the filters that together list every image.
	statuses []types.ImageStatusFilter
	// first is the prefetched first page, until the first pass takes it.
	first *ecr.DescribeImagesOutput

	// authorize fails if the reason for emptying no longer holds, and identify
	// if the name is now another repository's.
	authorize, identify func(context.Context) error
	// turn guards when each last passed. Waiting on a mutex would stop a fake clock.
	turn                   chan struct{}
	authorized, identified time.Time
}

// newEmptier comes just before its caller describes the repository.
func (r *resource) newEmptier(req request, name string) *emptier {
	return &emptier{
		ecr: r.ecr, name: name, arn: req.Stack.RepositoryARN(name), deleted: req.Memo(imagesDeleted),
		statuses: []types.ImageStatusFilter{types.ImageStatusFilterAny}, turn: make(chan struct{}, 1), identified: time.Now(),
	}
}

// permit comes before each try at a deletion, while the listing carries on.
// It repeats the checks that are too old, as they are after an outage.
func (e *emptier) permit(ctx context.Context) error {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	return awscall.Redo(ctx, func(ctx context.Context) error {
		if err := renew(ctx, &e.authorized, e.authorize); err != nil {
			return err
		}
		return renew(ctx, &e.identified, e.identify)
	})
}

func renew(ctx context.Context, passed *time.Time, check func(context.Context) error) error {
	if time.Since(*passed) < checkLifetime {
		return nil
	}
	err := check(awscall.Once(ctx))
	if err == nil {
		*passed = time.Now()
	}
	return err
}

// prefetch loads the first page. It deletes nothing.
func (e *emptier) prefetch(ctx context.Context) (err error) {
	e.first, err = e.page(ctx, e.statuses[0], nil)
	// ANY is in the API's enum but not in its prose.
	if badParameter(err) {
		e.statuses = []types.ImageStatusFilter{types.ImageStatusFilterActive, types.ImageStatusFilterArchived, types.ImageStatusFilterActivating}
		e.first, err = e.page(ctx, e.statuses[0], nil)
	}
	return err
}

func badParameter(err error) bool {
	code := awscall.Code(err)
	return code == "InvalidParameterException" || code == "ValidationException"
}

// empty makes passes until one lists nothing.
func (e *emptier) empty(ctx context.Context) error {
	if time.Since(e.identified) > checkLifetime {
		e.first = nil
	}
	for finished := 0; finished < maxPasses; {
		p, err := e.passWithProgress(ctx)
		switch {
		case badParameter(err) && p.progress > 0:
			// Nothing promises that a page token outlives deletions, so list afresh.
		case err != nil || p.listed == 0:
			return err
		default:
			finished++
		}
	}
	return fmt.Errorf("images are still arriving after %d passes: stop whatever pushes them, and try again", maxPasses)
}

// passWithProgress makes a pass that deletes something or finds nothing. A
// refusal gets a second chance, and a stale listing has time to catch up.
func (e *emptier) passWithProgress(ctx context.Context) (*pass, error) {
	var p *pass
	refusedBefore := false
	err := wait.For{What: "deleted images to leave the listing", Limit: listingLag}.Until(ctx, func(ctx context.Context) (bool, error) {
		p = &pass{emptier: e}
		if err := p.run(ctx); err != nil || p.listed == 0 || p.progress > 0 {
			return true, err
		}
		if refusedBefore && len(p.refused) > 0 {
			return false, p.refusals()
		}
		refusedBefore = len(p.refused) > 0
		return false, nil
	})
	return p, err
}

// pages yields the images a page at a time. An error is the last thing it yields.
func (e *emptier) pages(ctx context.Context) iter.Seq2[[]types.ImageDetail, error] {
	return func(yield func([]types.ImageDetail, error) bool) {
		for _, status := range e.statuses {
			var token *string
			for more := true; more; more = aws.ToString(token) != "" {
				relisting := e.first == nil && token == nil
				page, err := e.page(ctx, status, token)
				if err == nil && relisting && len(page.ImageDetails) > 0 {
					err = e.identify(ctx)
				}
				if err != nil {
					yield(nil, err)
					return
				}
				if !yield(page.ImageDetails, nil) {
					return
				}
				token = page.NextToken
			}
		}
	}
}

func (e *emptier) page(ctx context.Context, status types.ImageStatusFilter, token *string) (*ecr.DescribeImagesOutput, error) {
	if page := e.first; page != nil {
		e.first = nil
		return page, nil
	}
	page, err := e.ecr.DescribeImages(ctx, &ecr.DescribeImagesInput{
		RepositoryName: &e.name,
		Filter:         &types.DescribeImagesFilter{ImageStatus: status},
		MaxResults:     aws.Int32(pageSize),
		NextToken:      token,
	})
	return page, awscall.Explain(err, e.arn)
}
