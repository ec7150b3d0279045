package story

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/json"
	"io"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheImageIsOneThatARuntimeCanUnpack(t *testing.T) {
	b := must(blobs())
	files := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(b.layer)))))
	var config struct {
		RootFS struct {
			DiffIDs []string `json:"diff_ids"`
		}
	}
	if err := json.Unmarshal(b.config, &config); err != nil || config.RootFS.DiffIDs[0] != digest(files) {
		t.Errorf("the configuration %s does not name the unpacked layer: %v", b.config, err)
	}

	archive := tar.NewReader(bytes.NewReader(files))
	header := must(archive.Next())
	program := must(elf.NewFile(bytes.NewReader(must(io.ReadAll(archive)))))
	loaded := program.Progs[0]
	if header.Name != "idle" || header.Mode&0o111 == 0 || program.Machine != elf.EM_X86_64 || program.Entry-loaded.Vaddr >= loaded.Filesz {
		t.Errorf("%+v holds %+v, which loads %+v", header, program.FileHeader, loaded.ProgHeader)
	}
}
