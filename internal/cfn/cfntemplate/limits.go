package cfntemplate

import "errors"

// MaxSize is the most bytes that a template may have, as in CloudFormation.
const MaxSize = 1 << 20

const (
	// maxDepth is several times what CDK's most deeply nested functions need.
	maxDepth = 100
	// maxCalls bounds a chain of conditions or mappings that refer to each other.
	maxCalls = 1000
	// maxSeparators bounds the values in YAML. A real template of MaxSize has about half as many.
	maxSeparators = 200_000

	// Work is counted in the bytes of memory that it takes, roughly. A real
	// template of MaxSize fits in maxWork, to parse or to evaluate.
	maxWork   = 64 << 20
	valueCost = 192
	mapCost   = 4 * valueCost
)

var (
	errTooLarge = errors.New("the template is larger than the 1 MB that CloudFormation allows")
	errTooDeep  = errors.New("the template is nested more than 100 levels deep")
	errTooMany  = errors.New("the template has more than 200,000 lines, keys and list items")
	errTooMuch  = errors.New("the template's aliases, loops or functions expand to far more than the 1 MB that CloudFormation allows")
)

// meter stops a small template from expanding into a large amount of work.
type meter struct{ work int }

// spend reports whether there is room for so much more work.
func (m *meter) spend(cost int) bool {
	m.work += cost
	return m.work <= maxWork
}

// cost leaves out what a list or a map holds.
func (v Value) cost() int {
	if v.Kind == Map {
		return mapCost
	}
	return valueCost + len(v.Text)
}
