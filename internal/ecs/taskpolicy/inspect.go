package taskpolicy

import "stackhand/internal/ecs/taskaccess"

// Intact reports whether policies, the text of the stack's policy on each of
// the holder's roles, still have exactly the grants that it was made from.
func (h Holder) Intact(logicalID string, policies map[string]string) bool {
	var found []taskaccess.Policy
	for role, text := range policies {
		ledger, err := parse(text)
		if err != nil {
			return false
		}
		policy := taskaccess.Policy{Role: role, Grants: map[taskaccess.Grant][]string{}}
		for _, grant := range ledger.Held[h] {
			policy.Grants[grant] = nil
		}
		found = append(found, policy)
	}
	return NewHolder(logicalID, found) == h
}
