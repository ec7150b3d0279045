package cfntemplate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

type jsonParser struct {
	*json.Decoder
	meter
}

func parseJSON(body string) (Value, error) {
	p := jsonParser{Decoder: json.NewDecoder(strings.NewReader(body))}
	p.UseNumber()
	root, err := p.value(0)
	if errors.Is(err, errTooDeep) || errors.Is(err, errTooMuch) {
		return Value{}, err
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	read := body[:p.InputOffset()]
	if err == nil && strings.TrimSpace(body[len(read):]) != "" {
		err = errors.New("there is more text after the closing brace")
	}
	if err != nil {
		return Value{}, fmt.Errorf("the template is not valid JSON: line %d: %w", 1+strings.Count(read, "\n"), err)
	}
	return root, nil
}

func (p *jsonParser) value(depth int) (Value, error) {
	if depth > maxDepth {
		return Value{}, errTooDeep
	}
	token, err := p.Token()
	var v Value
	switch token := token.(type) {
	case json.Delim:
		v, err = p.collection(token, depth)
	case string:
		v = Text(token)
	case json.Number, bool:
		v = unquoted(fmt.Sprint(token))
	}
	if err == nil && !p.spend(v.cost()) {
		err = errTooMuch
	}
	return v, err
}

func (p *jsonParser) collection(opening json.Delim, depth int) (Value, error) {
	v := Value{Kind: List}
	if opening == '{' {
		v = Value{Kind: Map, Map: map[string]Value{}}
	}
	for p.More() {
		item, err := p.value(depth + 1)
		if err != nil {
			return v, err
		}
		if v.Kind == List {
			v.List = append(v.List, item)
			continue
		}
		entry, err := p.value(depth + 1)
		if err != nil {
			return v, err
		}
		put(v.Map, item.Text, entry)
	}
	_, err := p.Token()
	return v, err
}

// put adds an entry. Which value CloudFormation takes for a repeated key is not documented.
func put(entries map[string]Value, key string, entry Value) {
	if _, repeated := entries[key]; repeated {
		entry = Unknownf("the key %s is repeated", key)
	}
	entries[key] = entry
}
