package ecstaskaccess

import (
	"slices"
	"strings"

	"stackhand/internal/ecs/taskaccess"
	"stackhand/internal/ecs/taskpolicy"
)

const idPrefix = "ecs-task-access"

// physicalID is stored by CloudFormation, as ecs-task-access:HOLDER[:ROLE...].
type physicalID struct {
	holder taskpolicy.Holder
	// roles are those that hold a grant.
	roles []string
}

func newID(logicalID string, policies []taskaccess.Policy) physicalID {
	id := physicalID{holder: taskpolicy.NewHolder(logicalID, policies)}
	for _, p := range policies {
		id.roles = append(id.roles, p.RoleName())
	}
	slices.Sort(id.roles)
	return id
}

func (id physicalID) String() string {
	return strings.Join(append([]string{idPrefix, string(id.holder)}, id.roles...), ":")
}

func parseID(text string) (physicalID, bool) {
	parts := strings.Split(text, ":")
	if len(parts) < 2 || parts[0] != idPrefix || !taskpolicy.Holder(parts[1]).Valid() {
		return physicalID{}, false
	}
	return physicalID{holder: taskpolicy.Holder(parts[1]), roles: parts[2:]}, true
}

// allBut matches every version of a resource except those with the given ids.
func allBut(logicalID string, ids ...string) func(taskpolicy.Holder) bool {
	var kept []taskpolicy.Holder
	for _, text := range ids {
		id, _ := parseID(text)
		kept = append(kept, id.holder)
	}
	return func(h taskpolicy.Holder) bool { return h.Of(logicalID) && !slices.Contains(kept, h) }
}
