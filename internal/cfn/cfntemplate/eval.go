package cfntemplate

import (
	"regexp"
	"strconv"
	"strings"
)

// Scope is a template and what its names stand for in one stack.
type Scope struct {
	Template Template
	// Names holds parameters, pseudo parameters such as "AWS::Region", and
	// resources as "Name" and "Name.Attribute". Any other name is Unknown.
	Names map[string]string
	// Exports holds what Fn::ImportValue can find.
	Exports map[string]string

	conditions map[string]Value
}

// Attribute evaluates an attribute of a resource, such as its DeletionPolicy.
func (s *Scope) Attribute(logicalID, name string) Value {
	resource := s.Template.Resources[logicalID]
	if _, unexpanded := resource.Map["Fn::Transform"]; resource.Kind != Map || unexpanded {
		return unknown
	}
	return s.Eval(resource.Map[name])
}

// Condition evaluates a named condition to "true", "false" or Unknown.
func (s *Scope) Condition(name string) Value {
	if s.conditions == nil {
		s.conditions = map[string]Value{}
	}
	if _, ok := s.conditions[name]; !ok {
		s.conditions[name] = unknown // what a cycle finds
		s.conditions[name] = s.truth(s.Template.Conditions[name])
	}
	return s.conditions[name]
}

// Eval evaluates the functions in v. AWS::NoValue gives Absent, and is dropped
// from lists and maps.
func (s *Scope) Eval(v Value) Value {
	switch v.Kind {
	case List:
		list := Value{Kind: List}
		for _, item := range v.List {
			if item = s.Eval(item); item.Kind != Absent {
				list.List = append(list.List, item)
			}
		}
		return list
	case Map:
		entries := map[string]Value{}
		for key, entry := range v.Map {
			if len(v.Map) == 1 && (key == "Ref" || strings.HasPrefix(key, "Fn::")) {
				return s.call(key, entry)
			}
			if entry = s.Eval(entry); entry.Kind != Absent {
				entries[key] = entry
			}
		}
		return Value{Kind: Map, Map: entries}
	default:
		return v
	}
}

func (s *Scope) call(function string, arg Value) Value {
	args := arg.List
	switch {
	case function == "Ref", function == "Fn::GetAtt" && arg.Kind == Scalar:
		return s.ref(s.Eval(arg).Text)
	case function == "Fn::GetAtt" && len(args) == 2:
		return s.ref(s.Eval(args[0]).Text + "." + s.Eval(args[1]).Text)
	case function == "Fn::ImportValue":
		return lookUp(s.Exports, s.Eval(arg).Text)
	case function == "Fn::If" && len(args) == 3:
		return s.choose(s.Condition(args[0].Text), args[1], args[2])
	case function == "Fn::FindInMap" && len(args) >= 3:
		return s.findInMap(args)
	case function == "Fn::Sub" && arg.Kind == Scalar:
		return s.sub(arg.Text, nil)
	case function == "Fn::Sub" && len(args) == 2 && args[0].Kind == Scalar:
		return s.sub(args[0].Text, args[1].Map)
	case function == "Fn::Join" && len(args) == 2:
		return join(s.Eval(args[0]), s.Eval(args[1]))
	case function == "Fn::Split" && len(args) == 2:
		return split(s.Eval(args[0]), s.Eval(args[1]))
	case function == "Fn::Select" && len(args) == 2:
		index, err := strconv.Atoi(s.Eval(args[0]).Text)
		if list := s.Eval(args[1]).List; err == nil && index >= 0 && index < len(list) {
			return list[index]
		}
	}
	return unknown
}

func (s *Scope) ref(name string) Value {
	if name == "AWS::NoValue" {
		return Value{}
	}
	value := lookUp(s.Names, name)
	if !strings.Contains(s.Template.Parameters[name].Map["Type"].Text, "List") {
		return value
	}
	list := split(Text(","), value)
	for i, item := range list.List {
		list.List[i] = Text(strings.TrimSpace(item.Text))
	}
	return list
}

func lookUp(known map[string]string, name string) Value {
	if text, ok := known[name]; ok {
		return Text(text)
	}
	return unknown
}

func (s *Scope) choose(condition, ifTrue, ifFalse Value) Value {
	switch condition.Text {
	case "true":
		return s.Eval(ifTrue)
	case "false":
		return s.Eval(ifFalse)
	default:
		return unknown
	}
}

func (s *Scope) findInMap(args []Value) Value {
	found := Value{Kind: Map, Map: s.Template.Mappings}
	for _, arg := range args[:3] {
		key := s.Eval(arg)
		if !key.certain() || found.Kind == Unknown {
			return unknown
		}
		found = found.Map[key.Text]
	}
	if found.Kind != Absent {
		return found
	}
	if fallback, ok := args[len(args)-1].Map["DefaultValue"]; ok {
		return s.Eval(fallback)
	}
	return unknown
}

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

func (s *Scope) sub(text string, variables map[string]Value) Value {
	known := true
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		if literal, ok := strings.CutPrefix(name, "!"); ok {
			return "${" + literal + "}"
		}
		value := s.ref(name)
		if variable, ok := variables[name]; ok {
			value = s.Eval(variable)
		}
		known = known && value.certain()
		return value.Text
	})
	if !known {
		return unknown
	}
	return Text(text)
}

func join(separator, list Value) Value {
	if !separator.certain() || list.Kind != List {
		return unknown
	}
	var parts []string
	for _, item := range list.List {
		if !item.certain() {
			return unknown
		}
		parts = append(parts, item.Text)
	}
	return Text(strings.Join(parts, separator.Text))
}

func split(separator, text Value) Value {
	if !separator.certain() || !text.certain() {
		return unknown
	}
	list := Value{Kind: List}
	for part := range strings.SplitSeq(text.Text, separator.Text) {
		list.List = append(list.List, Text(part))
	}
	return list
}

// certain reports whether v is a scalar whose text CloudFormation shares.
func (v Value) certain() bool { return v.Kind == Scalar && !v.ambiguous }
