// Package cdkhandler is what we know about the function behind CDK's
// autoDeleteImages. Its resource has the same type as ours.
//
// Sent a Delete, it describes the repository, reads its tags, and empties it if
// it has the tag. It never asks whether the repository is going.
package cdkhandler

import (
	"strconv"
	"strings"
)

// The tag, and the value that it must have.
const (
	Tag      = "aws-cdk:auto-delete-images"
	TagValue = "true"
)

// LookActions are the calls that it always makes, and EmptyActions those that follow if it finds the tag.
var (
	LookActions  = []string{"ecr:DescribeRepositories", "ecr:ListTagsForResource"}
	EmptyActions = []string{"ecr:ListImages", "ecr:BatchDeleteImage"}
)

// Named reports whether text holds the logical id, name or ARN that CDK gives
// the function or its role. CloudFormation shortens the id in the names it makes.
func Named(text string) bool { return strings.Contains(text, "CustomECRAutoDelete") }

// Rename is when it empties the old repository, if RepositoryName changes.
type Rename int

// It was changed in 2024, since a rollback cannot bring images back.
const (
	EitherWay Rename = iota
	AtUpdate
	InCleanup
)

// RenameOf dates the function by its runtime, and by whether its role names
// repositories one by one, as it did until August 2023.
func RenameOf(runtime string, roleNamesRepositories bool) Rename {
	const spansTheChange = 18
	version, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(runtime, "nodejs"), ".x"))
	switch {
	case err == nil && version > spansTheChange:
		return InCleanup
	case err == nil && version < spansTheChange, roleNamesRepositories:
		return AtUpdate
	default:
		return EitherWay
	}
}
