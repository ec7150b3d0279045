// Package examples embeds the consumer stacks, so that the demo and the tests
// run the very templates that users copy.
package examples

import "embed"

//go:embed *.yaml
var files embed.FS

// Template returns an example by its file name. It panics if there is none.
func Template(name string) string {
	body, err := files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(body)
}
