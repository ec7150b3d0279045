package ecrautodelete

import (
	"strings"

	"stackhand/internal/ecr/ecrname"
)

const idPrefix = "ecr-auto-delete"

// physicalID is stored by CloudFormation, as
// ecr-auto-delete:NAME:DELETIONPOLICY:UPDATEREPLACEPOLICY.
type physicalID struct {
	repository string
	// policies are as they were when the id was issued. While an update rolls
	// back, the template that held them is no longer visible.
	policies policies
}

func (id physicalID) String() string {
	return strings.Join([]string{idPrefix, id.repository, string(id.policies.deletion), string(id.policies.replace)}, ":")
}

func parseID(text string) (physicalID, bool) {
	parts := strings.Split(text, ":")
	if len(parts) != 4 || parts[0] != idPrefix || ecrname.Check(parts[1]) != nil {
		return physicalID{}, false
	}
	return physicalID{repository: parts[1], policies: policies{deletion: policy(parts[2]), replace: policy(parts[3])}}, true
}
