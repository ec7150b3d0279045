package ecstaskaccess

import "stackhand/internal/ecs/taskpolicy"

// HolderOf returns the holder that a physical id names, and the roles on which it has grants.
func HolderOf(physicalID string) (taskpolicy.Holder, []string) {
	id, _ := parseID(physicalID)
	return id.holder, id.roles
}
