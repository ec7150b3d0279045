// Package cfntemplate parses a CloudFormation template, in JSON or YAML, and
// evaluates an expression in it to a value, or to Unknown. It never guesses.
package cfntemplate

import "errors"

// Template is a template's sections, each by logical name.
type Template struct {
	Parameters map[string]Value
	Mappings   map[string]Value
	Conditions map[string]Value
	Resources  map[string]Value
	Outputs    map[string]Value
}

// Parse reads a template.
func Parse(body string) (Template, error) {
	root, err := parseValue(body)
	if err != nil {
		return Template{}, err
	}
	if root.Map["Resources"].Kind != Map {
		return Template{}, errors.New("the template has no Resources")
	}
	return Template{
		Parameters: root.Map["Parameters"].Map,
		Mappings:   root.Map["Mappings"].Map,
		Conditions: root.Map["Conditions"].Map,
		Resources:  root.Map["Resources"].Map,
		Outputs:    root.Map["Outputs"].Map,
	}, nil
}
