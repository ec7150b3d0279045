package customresource

import (
	"sort"
	"strings"

	"github.com/aws/aws-lambda-go/cfn"

	"stackhand/internal/base/jsondoc"
)

const (
	maxAnswerBytes = 4096
	// maxEchoBytes is more than any id that CloudFormation sends. Clipping the
	// others lets even a malformed event have a valid answer.
	maxEchoBytes = 512
	ellipsis     = "..."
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
