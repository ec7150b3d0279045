package ecrautodelete

// RepositoryOf returns the repository that a physical id names, or false if the
// id is not ours. CDK's resource has the same type, but other ids.
func RepositoryOf(physicalID string) (string, bool) {
	id, ours := parseID(physicalID)
	return id.repository, ours
}
