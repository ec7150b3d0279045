package cfntemplate

import (
	"strconv"
	"strings"
)

// truth evaluates a condition's expression to "true", "false" or Unknown.
func (s *Scope) truth(v Value) Value {
	if name, ok := v.Map["Condition"]; ok {
		return s.Condition(name.Text)
	}
	if args := v.Map["Fn::Equals"].List; len(args) == 2 {
		if left, right := s.Eval(args[0]), s.Eval(args[1]); left.comparable() && right.comparable() {
			return boolean(left.Text == right.Text)
		}
	}
	if args := v.Map["Fn::Not"].List; len(args) == 1 {
		return s.choose(s.truth(args[0]), boolean(false), boolean(true))
	}
	if args := v.Map["Fn::And"].List; len(args) > 0 {
		return s.anyIs(false, args)
	}
	if args := v.Map["Fn::Or"].List; len(args) > 0 {
		return s.anyIs(true, args)
	}
	if v.Text == "true" || v.Text == "false" {
		return v
	}
	return unknown
}

// comparable is false for text with a question mark, which is how GetTemplate
// shows every character outside ASCII.
func (v Value) comparable() bool { return v.certain() && !strings.Contains(v.Text, "?") }

// anyIs returns decisive if any operand is, whatever the others are.
func (s *Scope) anyIs(decisive bool, operands []Value) Value {
	result := boolean(!decisive)
	for _, operand := range operands {
		switch value := s.truth(operand); {
		case value.Kind == Unknown:
			result = unknown
		case value.Text == boolean(decisive).Text:
			return value
		}
	}
	return result
}

func boolean(b bool) Value { return Text(strconv.FormatBool(b)) }
