package lightsaildeployment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lightsail"
	"github.com/aws/aws-sdk-go-v2/service/lightsail/types"

	"stackhand/internal/base/parallel"
	"stackhand/internal/base/wait"
	"stackhand/internal/lightsail/containerservice"
)

const (
	// logLag is how long the log gets to show the end of the deployment.
	logLag      = 15 * time.Second
	maxLogPages = 50
	// tailBytes is shared by all containers. A reason that is too long loses
	// its end, which here is what matters.
	tailBytes    = 2000
	maxTailLines = 15
	maxLineBytes = 300
)

// containerLog is one container's log since a deployment began, oldest first.
type containerLog struct {
	name       string
	lines      []string
	unreadable error
}

// explainFailure returns the error for a deployment that has failed.
func (a *attempt) explainFailure(ctx context.Context, d types.ContainerServiceDeployment) error {
	names := slices.Sorted(maps.Keys(d.Containers))
	logs := make([]containerLog, len(names))
	marker := fmt.Sprintf("[deployment:%d] ", aws.ToInt32(d.Version))
	says := func(text string) bool {
		return slices.ContainsFunc(logs, func(log containerLog) bool { return slices.Contains(log.lines, marker+text) })
	}
	patience := wait.For{What: "the failed deployment's log", Limit: logLag}
	if deadline, ok := ctx.Deadline(); ok {
		// The wait must fit in one invocation, or every hop would start it again.
		patience.Limit = min(logLag, deadline.Sub(a.began)/2)
	}
	err := patience.Until(ctx, func(ctx context.Context) (bool, error) {
		group := parallel.NewGroup(ctx, len(names))
		for i, name := range names {
			group.Go(func(ctx context.Context) error { logs[i] = a.readLog(ctx, name, d.CreatedAt); return ctx.Err() })
		}
		err := group.Wait()
		return says("Canceled") || says("Took too long"), err
	})
	if err != nil && !errors.Is(err, wait.ErrGaveUp) {
		return err
	}

	causes := []string{"the image is not built for linux/amd64", "the image could not be pulled", "the container exits or runs out of memory"}
	if e := a.req.Properties.endpoint(); e != nil {
		causes = append(causes, fmt.Sprintf("%q does not pass the health check of %s on port %d in time", *e.ContainerName, *e.HealthCheck.Path, *e.ContainerPort))
	}
	if says("Took too long") { // so it was pulled and started
		slices.Reverse(causes)
	}
	text := fmt.Sprintf("deployment %d of %q failed. Likely causes: %s", aws.ToInt32(d.Version), a.service.Name, strings.Join(causes, "; "))
	redact := a.redactor()
	for _, log := range logs {
		text += fmt.Sprintf(". Log of %q: %s", log.name, log.tail(redact, tailBytes/len(logs)))
	}
	return errors.New(text)
}

func (a *attempt) readLog(ctx context.Context, name string, since *time.Time) containerLog {
	log := containerLog{name: name}
	in := &lightsail.GetContainerLogInput{ServiceName: &a.service.Name, ContainerName: &name, StartTime: since}
	var events []types.ContainerServiceLogEvent
	for range maxLogPages {
		out, err := a.lightsail.GetContainerLog(ctx, in)
		if err != nil {
			log.unreadable = containerservice.Explain(err, a.service)
			break
		}
		events = append(events, out.LogEvents...)
		if next := aws.ToString(out.NextPageToken); next == "" || next == aws.ToString(in.PageToken) {
			break
		}
		in.PageToken = out.NextPageToken
	}
	slices.SortStableFunc(events, func(a, b types.ContainerServiceLogEvent) int {
		return aws.ToTime(a.CreatedAt).Compare(aws.ToTime(b.CreatedAt))
	})
	for _, event := range events {
		log.lines = append(log.lines, strings.TrimSpace(aws.ToString(event.Message)))
	}
	return log
}

// tail returns as many of the last lines as fit in size bytes.
func (l containerLog) tail(redact func(string) string, size int) string {
	if len(l.lines) == 0 && l.unreadable != nil {
		return fmt.Sprintf("(cannot be read: %v)", l.unreadable)
	}
	var kept []string
	for _, line := range slices.Backward(l.lines) {
		// Redacted first: half a value would no longer be recognised.
		line = strings.Join(strings.Fields(redact(line)), " ")
		if limit := min(maxLineBytes, size); len(line) > limit {
			line = strings.ToValidUTF8(line[:limit], "") + "..."
		}
		kept = append(kept, line)
		if size -= len(line); size <= 0 || len(kept) == maxTailLines {
			break
		}
	}
	if len(kept) == 0 {
		return "(empty)"
	}
	slices.Reverse(kept)
	return strings.Join(kept, " | ")
}
