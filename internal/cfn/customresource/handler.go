package customresource

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"stackhand/internal/base/jsondoc"
	"stackhand/internal/base/logctx"
	"stackhand/internal/cfn/stackrecord"
)

// The physical ids of a FAILED Create. The Delete that follows the first needs
// no permission and no valid properties, since the resource never ran.
const (
	notStartedID = "stackhand:not-started"
	failedID     = "stackhand:create-failed"
)

// Settings is what the protocol needs to know about where it runs. The zero
// value suits Lambda, but for the logs.
type Settings struct {
	// Local is set under sam local invoke, where no stack waits for the answer.
	Local bool
	// Log receives the logs. Nil discards them.
	Log *slog.Logger
	// Transport carries the answer. Nil means http.DefaultTransport.
	Transport http.RoundTripper
}

// Handler serves one resource type. It is a lambda.Handler.
type Handler struct {
	settings Settings
	records  *stackrecord.Reader
	lambda   invoker
	prepare  func(*event, *gate) (*job, error)
}

// New returns the handler for a resource. Pass cfg through awscall.Configure
// first, for the resource's own clients too.
func New[P Properties](cfg aws.Config, settings Settings, resource Resource[P]) *Handler {
	return &Handler{
		settings: settings,
		records:  stackrecord.NewReader(cfg),
		lambda:   lambda.NewFromConfig(cfg),
		prepare:  func(e *event, g *gate) (*job, error) { return newJob(resource, e, g) },
	}
}

// Invoke handles one event and returns the answer, or null after a hop. It
// returns an error only if no answer could be delivered.
func (h *Handler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	e, stack, malformed := parseEvent(payload)
	log := cmp.Or(h.settings.Log, logctx.From(ctx)).With("stack", e.StackID, "logicalId", e.LogicalID, "requestId", e.RequestID)
	ctx = logctx.With(ctx, log)
	log.Info("request", "type", e.RequestType, "physicalId", e.PhysicalID, "hop", e.Hop.Count)

	// Work that cannot be reported must not be done.
	to, err := destination(e.ResponseURL, h.settings.Local)
	if err != nil {
		log.Error("cannot answer", "error", err.Error())
		return nil, err
	}

	out := outcome{err: malformed}
	if malformed == nil {
		out = h.handle(ctx, e, stack)
	}
	if out.hopped {
		return []byte("null"), nil
	}
	reply := answerFor(e, out)
	level := slog.LevelInfo
	if reply.Status == cfn.StatusFailed {
		level = slog.LevelError
	}
	log.Log(ctx, level, "answer", "status", reply.Status, "physicalId", reply.PhysicalID, "reason", reply.Reason)

	body := jsondoc.Compact(reply)
	if to != nil {
		if err := deliver(ctx, cmp.Or(h.settings.Transport, http.DefaultTransport), to, body); err != nil {
			log.Error("cannot answer", "error", err.Error())
			return nil, err
		}
	}
	return body, nil
}

// outcome is how an invocation's work ended.
type outcome struct {
	result Result
	err    error
	// started is set if the resource ran, and so may have written.
	started bool
	hopped  bool
}

func answerFor(e *event, out outcome) answer {
	err := out.err
	if err == nil {
		id := out.result.PhysicalID
		if e.RequestType == cfn.RequestDelete {
			id = e.PhysicalID
		}
		reply := newAnswer(e, cfn.StatusSuccess, id)
		reply.Data = out.result.Attributes
		if id != "" && id == reply.PhysicalID && reply.fits() {
			return reply.withReason(out.result.Reason, "")
		}
		err = fmt.Errorf("the answer cannot be sent: it needs a physical id of 1 to %d bytes and at most %d bytes in all", maxIDBytes, maxAnswerBytes)
	}

	// Any other id would make CloudFormation delete the resource that it has.
	id := cmp.Or(e.PhysicalID, notStartedID)
	if e.PhysicalID == "" && (out.started || e.Hop.Count > 0) {
		id = failedID
	}
	reason := strings.ReplaceAll(err.Error(), "\n", "; ")
	if e.ResponseURL != "" {
		reason = strings.ReplaceAll(reason, e.ResponseURL, "(response URL)")
	}
	return newAnswer(e, cfn.StatusFailed, id).withReason(reason, whereTheLogsAre())
}

func whereTheLogsAre() string {
	if lambdacontext.LogStreamName == "" {
		return ""
	}
	return fmt.Sprintf(" (log group %s, stream %s)", lambdacontext.LogGroupName, lambdacontext.LogStreamName)
}
