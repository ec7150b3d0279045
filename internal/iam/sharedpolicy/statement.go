package sharedpolicy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"stackhand/internal/base/jsondoc"
)

// Statement is a statement of ours.
type Statement struct {
	Sid    string
	Effect string
	// Principal is keyed by "AWS", "Federated" or "Service".
	Principal map[string][]string
	Action    []string
	// Condition is keyed by operator, then by condition key.
	Condition map[string]map[string]AnyOf `json:",omitempty"`
}

// AnyOf is the values that satisfy a condition key.
type AnyOf []string

// MarshalJSON writes a single value without brackets, as 0.1.0 did.
func (values AnyOf) MarshalJSON() ([]byte, error) {
	if len(values) == 1 {
		return jsondoc.Compact(values[0]), nil
	}
	return jsondoc.Compact([]string(values)), nil
}

// Sid returns the Sid of a custom resource's statement: prefix and 16 hex
// digits. It needs no physical id, so a cancelled Create's Delete can find it.
func Sid(prefix, stackID, logicalID string) string {
	sum := sha256.Sum256([]byte(stackID + "\n" + logicalID))
	return fmt.Sprintf("%s%x", prefix, sum[:8])
}

// rawStatement is anybody's statement.
type rawStatement struct {
	text   json.RawMessage
	fields object
}

func newRawStatement(s Statement) rawStatement {
	raw := rawStatement{text: jsondoc.Compact(s)}
	raw.fields = members(raw.text)
	return raw
}

func (s rawStatement) sid() string {
	var sid string
	_ = json.Unmarshal(s.fields["Sid"], &sid) // any other Sid is not ours
	return sid
}

// principals returns the statement's AWS principals.
func (s rawStatement) principals() []string {
	if byKind := members(s.fields["Principal"]); byKind != nil {
		return texts(byKind["AWS"])
	}
	return texts(s.fields["Principal"])
}

// deleted reports whether principal is the unique id that IAM shows in place
// of a deleted role's or user's ARN.
func deleted(principal string) bool {
	return strings.HasPrefix(principal, "AROA") || strings.HasPrefix(principal, "AIDA")
}

// sameMeaning sees through the ways in which AWS respells a statement: it
// reorders lists, collapses those of one item, and expands account ids.
func sameMeaning(a, b rawStatement) bool { return canonical(a.text, "") == canonical(b.text, "") }

func canonical(value json.RawMessage, key string) string {
	var parts []string
	if fields := members(value); fields != nil {
		for name, field := range fields {
			parts = append(parts, fmt.Sprintf("%q:%s", name, canonical(field, name)))
		}
	} else {
		for _, text := range texts(value) {
			if key == "AWS" {
				text = shortPrincipal(text)
			}
			parts = append(parts, fmt.Sprintf("%q", text))
		}
	}
	slices.Sort(parts)
	return "(" + strings.Join(slices.Compact(parts), ",") + ")"
}

// shortPrincipal returns an account's id for its root ARN, and any other principal as it is.
func shortPrincipal(principal string) string {
	if parsed, err := arn.Parse(principal); err == nil && parsed.Resource == "root" {
		return parsed.AccountID
	}
	return principal
}

// members returns an object's members, or nil for any other value.
func members(value json.RawMessage) object {
	var fields object
	if json.Unmarshal(value, &fields) != nil {
		return nil
	}
	return fields
}

// texts reads a scalar, or a list of them, as IAM does: true and "true" are alike.
func texts(value json.RawMessage) []string {
	var all []string
	for _, item := range items(value) {
		var text string
		if json.Unmarshal(item, &text) != nil {
			text = string(item)
		}
		all = append(all, text)
	}
	return all
}
