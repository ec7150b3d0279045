// Command dist writes a release that deploys with no Go toolchain: a zip for
// each function, a template that points at them, the CLI, and checksums. The
// same commit and Go version give the same bytes. Run it with `make dist`.
package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const samconfig = `version = 0.1

[default.deploy.parameters]
stack_name = "stackhand"
capabilities = "CAPABILITY_IAM"
resolve_s3 = true
fail_on_empty_changeset = false
parameter_overrides = "Architecture=%s"
`

func main() {
	arch := flag.String("arch", "", "the functions' architecture")
	version := flag.String("version", "", "what stackhand --version prints")
	out := flag.String("out", "", "the directory to write")
	flag.Parse()
	if err := run(*arch, *version, *out); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(arch, version, out string) error {
	scratch, err := os.MkdirTemp("", "stackhand-dist")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	built := filepath.Join(scratch, "bootstrap")

	template, functions, err := packagedTemplate(arch)
	if err != nil {
		return err
	}
	files := map[string][]byte{"template.yaml": template, "samconfig.toml": fmt.Appendf(nil, samconfig, arch)}
	for logicalID, name := range functions {
		binary, err := build(built, "build-"+logicalID, "ARCH="+arch, "ARTIFACTS_DIR="+scratch)
		if err == nil {
			files[name], err = zipped(binary)
		}
		if err != nil {
			return err
		}
	}
	if files["stackhand"], err = build(built, "binary", "PACKAGE=./cmd/stackhand", "OUTPUT="+built, "LDFLAGS_X=-X main.version="+version); err != nil {
		return err
	}
	return write(out, files)
}

// packagedTemplate points each function at a zip, and returns the zips' names by logical id.
func packagedTemplate(arch string) ([]byte, map[string]string, error) {
	source, err := os.ReadFile("template.yaml")
	if err != nil {
		return nil, nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(source, &document); err != nil {
		return nil, nil, err
	}
	root := document.Content[0]
	expand(root)

	// The binaries are already built, so no other architecture can work.
	architecture := field(field(root, "Parameters"), "Architecture")
	field(architecture, "Default").Value = arch
	field(architecture, "AllowedValues").Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: arch}}

	zips := map[string]string{}
	for entry := range slices.Chunk(field(root, "Resources").Content, 2) {
		logicalID, resource := entry[0].Value, entry[1]
		if field(resource, "Type").Value != "AWS::Serverless::Function" {
			continue
		}
		properties := field(resource, "Properties")
		zips[logicalID] = strings.TrimPrefix(field(properties, "FunctionName").Value, "${AWS::StackName}-") + ".zip"
		field(properties, "CodeUri").Value = zips[logicalID]
		at := slices.Index(resource.Content, field(resource, "Metadata"))
		resource.Content = slices.Delete(resource.Content, at-1, at+1)
	}

	var packaged bytes.Buffer
	encoder := yaml.NewEncoder(&packaged)
	encoder.SetIndent(2)
	err = encoder.Encode(&document)
	return packaged.Bytes(), zips, err
}

// expand writes out every alias and merge, which SAM reads but CloudFormation does not.
func expand(node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		*node = *node.Alias
	}
	node.Anchor = ""
	for _, child := range node.Content {
		expand(child)
	}
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Tag == "!!merge" {
		node.Content = slices.Concat(node.Content[1].Content, node.Content[2:])
	}
}

// field panics if the key is absent: the template is ours, and tests package it.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for entry := range slices.Chunk(mapping.Content, 2) {
		if entry[0].Value == key {
			return entry[1]
		}
	}
	panic(fmt.Sprintf("template.yaml:%d has no %s", mapping.Line, key))
}

// build runs make, and returns the file that it writes.
func build(output string, args ...string) ([]byte, error) {
	cmd := exec.Command("make", append([]string{"--silent"}, args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("make %s: %w", args[0], err)
	}
	return os.ReadFile(output)
}

func zipped(bootstrap []byte) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	header := &zip.FileHeader{Name: "bootstrap", Method: zip.Deflate, Modified: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(0o755)
	file, err := w.CreateHeader(header)
	if err == nil {
		_, err = file.Write(bootstrap)
	}
	if err == nil {
		err = w.Close()
	}
	return archive.Bytes(), err
}

// write puts the files in dir, with their checksums in SHA256SUMS.
func write(dir string, files map[string][]byte) error {
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	files["SHA256SUMS"] = sums
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range files {
		mode := fs.FileMode(0o644)
		if name == "stackhand" {
			mode = 0o755
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, mode); err != nil {
			return err
		}
	}
	fmt.Printf("%s", sums)
	return nil
}
