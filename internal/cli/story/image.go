package story

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"stackhand/internal/base/awscall"
)

const (
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	indexType    = "application/vnd.oci.image.index.v1+json"
)

// idleProgram is a whole program for linux/amd64 that sleeps for ever, so that Lightsail has something to run.
func idleProgram() ([]byte, error) {
	const base, headerSize, segmentSize = 0x400000, 64, 56
	code := []byte{
		0xb8, 34, 0, 0, 0, // mov eax, SYS_pause
		0x0f, 0x05, // syscall
		0xeb, 0xf7, // jmp to the start
	}
	size := uint64(headerSize + segmentSize + len(code))
	headers, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
			Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: base, Paddr: base, Filesz: size, Memsz: size, Align: 0x1000},
	})
	return append(headers, code...), err
}

// imageBlobs are the one layer and the configuration that all the story's images share.
type imageBlobs struct{ layer, config []byte }

var blobs = sync.OnceValues(func() (imageBlobs, error) {
	program, err := idleProgram()
	var files, layer bytes.Buffer
	archive, compressor := tar.NewWriter(&files), gzip.NewWriter(&layer)
	err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: "idle", Mode: 0o755, Size: int64(len(program))}))
	_, unwritten := archive.Write(program)
	err = errors.Join(err, unwritten, archive.Close())
	_, unwritten = compressor.Write(files.Bytes())
	err = errors.Join(err, unwritten, compressor.Close())
	config := fmt.Appendf(nil, `{"architecture":"amd64","os":"linux","config":{"Cmd":["/idle"]},"rootfs":{"type":"layers","diff_ids":[%q]}}`, digest(files.Bytes()))
	return imageBlobs{layer: layer.Bytes(), config: config}, err
})

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// descriptor returns the fields by which a manifest refers to content.
func descriptor(mediaType string, content []byte) string {
	return fmt.Sprintf(`"mediaType":%q,"digest":%q,"size":%d`, mediaType, digest(content), len(content))
}

// manifest returns an image's manifest. Each version has a digest of its own.
func (b imageBlobs) manifest(version string) string {
	return fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"config":{%s},"layers":[{%s}],"annotations":{"org.opencontainers.image.version":%q}}`, manifestType,
		descriptor("application/vnd.oci.image.config.v1+json", b.config), descriptor("application/vnd.oci.image.layer.v1.tar+gzip", b.layer), version)
}

// push pushes so many images, at least three, to a new repository. The last
// two are an index and its untagged child, as buildx makes. The others are tagged from v1.
func (c *chapter) push(ctx context.Context, repository string, images int) {
	b, err := blobs()
	c.do(func() error { return err })
	c.do(func() error { return c.upload(ctx, repository, b.layer) })
	c.do(func() error { return c.upload(ctx, repository, b.config) })
	put := func(manifest, mediaType string, tag *string) {
		c.do(func() error {
			_, err := c.ecr.PutImage(ctx, &ecr.PutImageInput{RepositoryName: &repository, ImageManifest: &manifest, ImageManifestMediaType: &mediaType, ImageTag: tag})
			return unless("ImageAlreadyExistsException", err, repository)
		})
	}
	for i := range images - 2 {
		tag := "v" + strconv.Itoa(i+1)
		put(b.manifest(tag), manifestType, &tag)
	}
	child := b.manifest("child")
	put(child, manifestType, nil)
	put(fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"manifests":[{%s,"platform":{"architecture":"amd64","os":"linux"}}]}`,
		indexType, descriptor(manifestType, []byte(child))), indexType, new("latest"))
}

func (c *chapter) upload(ctx context.Context, repository string, blob []byte) error {
	upload, err := c.ecr.InitiateLayerUpload(ctx, &ecr.InitiateLayerUploadInput{RepositoryName: &repository})
	if err == nil {
		_, err = c.ecr.UploadLayerPart(ctx, &ecr.UploadLayerPartInput{
			RepositoryName: &repository, UploadId: upload.UploadId, LayerPartBlob: blob, PartFirstByte: new(int64(0)), PartLastByte: new(int64(len(blob) - 1)),
		})
	}
	if err == nil {
		_, err = c.ecr.CompleteLayerUpload(ctx, &ecr.CompleteLayerUploadInput{RepositoryName: &repository, UploadId: upload.UploadId, LayerDigests: []string{digest(blob)}})
	}
	return unless("LayerAlreadyExistsException", err, repository)
}

// unless drops the error that a call gets when it is retried after it has landed.
func unless(code string, err error, resource string) error {
	if awscall.Code(err) == code {
		return nil
	}
	return awscall.Explain(err, resource)
}
