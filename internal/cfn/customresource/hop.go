package customresource

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/logctx"
)

// maxHops stays clear of the 16 or so self-invocations after which Lambda
// drops an event as a loop, which would leave the request unanswered.
const maxHops = 12

type invoker interface {
	Invoke(context.Context, *lambda.InvokeInput, ...func(*lambda.Options)) (*lambda.InvokeOutput, error)
}

// hop hands unfinished work to a new invocation, or says why it cannot.
func (h *Handler) hop(ctx context.Context, e *event, stop cutoff, unfinished error) error {
	invocation, inLambda := lambdacontext.FromContext(ctx)
	switch {
	case stop.final:
		return fmt.Errorf("ServiceTimeout is about to run out: %w", unfinished)
	case h.settings.Local || !inLambda:
		return fmt.Errorf("the function's timeout is about to run out: %w", unfinished)
	case e.Hop.Count >= maxHops:
		return fmt.Errorf("not finished after %d invocations: %w", e.Hop.Count+1, unfinished)
	}

	next := *e
	next.Hop.Count++
	payload, err := json.Marshal(next)
	if err == nil {
		// The rest of the margin is for answering, should this fail.
		ctx, cancel := context.WithTimeout(ctx, stop.margin/3)
		defer cancel()
		_, err = h.lambda.Invoke(ctx, &lambda.InvokeInput{
			FunctionName:   &invocation.InvokedFunctionArn,
			InvocationType: types.InvocationTypeEvent,
			Payload:        payload,
		})
	}
	if err != nil {
		return fmt.Errorf("cannot continue in a new invocation: %w; %w", awscall.Explain(err, invocation.InvokedFunctionArn), unfinished)
	}
	logctx.From(ctx).Info("continuing in a new invocation", "hop", next.Hop.Count, "progress", unfinished.Error())
	return nil
}
