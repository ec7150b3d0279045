package customresource

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/cfn/stackrecord"
)

// maxIDBytes is CloudFormation's limit on a physical id.
const maxIDBytes = 1024

// event is CloudFormation's request, or a hop's copy of it.
type event struct {
	RequestType   cfn.RequestType
	RequestID     string `json:"RequestId"`
	ResponseURL   string
	ResourceType  string
	StackID       string          `json:"StackId"`
	LogicalID     string          `json:"LogicalResourceId"`
	PhysicalID    string          `json:"PhysicalResourceId,omitempty"`
	Properties    json.RawMessage `json:"ResourceProperties,omitempty"`
	OldProperties json.RawMessage `json:"OldResourceProperties,omitempty"`
	Hop           hop             `json:"StackhandHop,omitzero"`
}

// hop is all that one invocation hands to the next. There is no cursor: each
// finds out from AWS what is left to do.
type hop struct {
	Count   int
	Started time.Time
	Sent    time.Time `json:",omitzero"`
	Carry   int64
}

// parseEvent returns as much of the event as it could read, even with an
// error, so that a malformed event can still be answered.
func parseEvent(payload []byte) (*event, stackrecord.ID, error) {
	var e event
	problems := []error{json.Unmarshal(payload, &e)}
	switch e.RequestType {
	case cfn.RequestCreate:
		e.PhysicalID = ""
	case cfn.RequestUpdate, cfn.RequestDelete:
		if e.PhysicalID == "" {
			problems = append(problems, errors.New("PhysicalResourceId is missing"))
		}
	default:
		problems = append(problems, fmt.Errorf("RequestType %q is not Create, Update or Delete", e.RequestType))
	}
	if e.LogicalID == "" {
		problems = append(problems, errors.New("LogicalResourceId is missing"))
	}
	stack, err := stackrecord.ParseID(e.StackID)
	if err := errors.Join(append(problems, err)...); err != nil {
		return &e, stack, fmt.Errorf("malformed event: %w", err)
	}
	return &e, stack, nil
}
