package ecrautodelete

import (
	"strconv"
	"strings"
	"time"

	"stackhand/internal/ecr/ecrname"
	"stackhand/internal/ecr/fate"
)

const idPrefix = "ecr-auto-delete"

// origin is where a repository came from, as one operation of its stack sees it.
type origin string

const (
	created     origin = "created"     // the operation added it
	replacement origin = "replacement" // the operation made it to replace another
	existing    origin = "existing"    // the stack already had it
	outside     origin = "outside"     // it is not the stack's
)

// isNew reports whether rolling the operation back would undo the repository's creation.
func (o origin) isNew() bool { return o == created || o == replacement }

// physicalID is what was true when this resource was pointed at a repository.
// CloudFormation stores it, as
//
//	ecr-auto-delete:NAME:DELETIONPOLICY:UPDATEREPLACEPOLICY[:LOGICALID:CREATED:ORIGIN]
//
// 0.1.0 issued only the short form. Now that is for a repository that cannot be identified.
type physicalID struct {
	repository string
	// policies are kept because GetTemplate does not show a failed update's template.
	policies fate.Policies

	logicalID string
	created   time.Time
	origin    origin
}

func (id physicalID) String() string {
	parts := []string{idPrefix, id.repository, string(id.policies.Deletion), string(id.policies.Replace)}
	if !id.short() {
		parts = append(parts, id.logicalID, strconv.FormatInt(id.created.UnixMilli(), 10), string(id.origin))
	}
	return strings.Join(parts, ":")
}

func parseID(text string) (physicalID, bool) {
	parts := strings.Split(text, ":")
	if len(parts) != 4 && len(parts) != 7 || parts[0] != idPrefix || ecrname.Check(parts[1]) != nil {
		return physicalID{}, false
	}
	id := physicalID{repository: parts[1], policies: fate.Policies{Deletion: fate.Policy(parts[2]), Replace: fate.Policy(parts[3])}}
	if len(parts) == 4 {
		return id, true
	}
	milliseconds, err := strconv.ParseInt(parts[5], 10, 64)
	id.logicalID, id.created, id.origin = parts[4], time.UnixMilli(milliseconds), origin(parts[6])
	return id, err == nil
}

func (id physicalID) short() bool { return id.origin == "" }

// identifies reports whether the id was issued for this very repository, and not just for its name.
func (id physicalID) identifies(repo repository) bool { return id.created.Equal(repo.created) }

// owns reports whether the id shows that the stack has, or had, this very repository.
func (id physicalID) owns(repo repository) bool { return id.identifies(repo) && id.origin != outside }
