package customresource

import (
	"cmp"
	"fmt"
	"sort"
	"strings"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"stackhand/internal/base/jsondoc"
)

const (
	maxAnswerBytes = 4096
	// maxEchoBytes is more than any id that CloudFormation sends. Clipping the
	// others lets even a malformed event have a valid answer.
	maxEchoBytes = 512
	ellipsis     = "..."
)

// The physical ids of a FAILED Create. The Delete that follows the first needs
// no permission and no valid properties, since the resource never ran.
const (
	notStartedID = "stackhand:not-started"
	failedID     = "stackhand:create-failed"
)

// answer is the body of the PUT, and the invocation's result.
type answer struct {
	Status     cfn.StatusType
	RequestID  string `json:"RequestId"`
	StackID    string `json:"StackId"`
	LogicalID  string `json:"LogicalResourceId"`
	PhysicalID string `json:"PhysicalResourceId"`
	Reason     string `json:",omitempty"`
	// Data is left out of a FAILED answer.
	Data map[string]string `json:",omitempty"`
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
	if e.PhysicalID == "" && (e.Hop.Performed || e.Hop.Count > 0) {
		id = failedID
	}
	reason := oneLine(err)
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

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

func newAnswer(e *event, status cfn.StatusType, physicalID string) answer {
	return answer{
		Status:     status,
		RequestID:  clip(e.RequestID, maxEchoBytes),
		StackID:    clip(e.StackID, maxEchoBytes),
		LogicalID:  clip(e.LogicalID, maxEchoBytes),
		PhysicalID: clip(physicalID, maxIDBytes),
	}
}

// withReason sets as much of the start of reason as fits, followed by suffix.
func (a answer) withReason(reason, suffix string) answer {
	a.Reason = reason + suffix
	if a.fits() {
		return a
	}
	// Escapes make the encoded size hard to predict, so search for it.
	tooLong := sort.Search(min(len(reason), maxAnswerBytes), func(n int) bool {
		a.Reason = clip(reason, n) + ellipsis + suffix
		return !a.fits()
	})
	a.Reason = ""
	if tooLong > 0 {
		a.Reason = clip(reason, tooLong-1) + ellipsis + suffix
	}
	return a
}

func (a answer) fits() bool { return len(jsondoc.Compact(a)) <= maxAnswerBytes }

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}
