# ARCH is the functions' architecture. `make deploy` passes it to the compiler
# and the template together: a mismatch deploys cleanly, then hangs every consumer.
ARCH ?= arm64
export ARCH
GOARCH_arm64 := arm64
GOARCH_x86_64 := amd64

TOOLS := $(CURDIR)/.tools

# One set of flags, so that tests and builds share the compiled AWS SDK.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

.PHONY: demo test lint integration bench binary

demo:
	go run ./cmd/stackhand demo

test:
	go test ./...

lint:
	@unformatted=$$(gofmt -l $$(git ls-files -co --exclude-standard '*.go')); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet -tags integration ./...
	$(TOOLS)/conda/bin/golangci-lint run

integration:
	go test -tags integration -count=1 -timeout 30m ./integration/...

bench:
	go run ./bench

binary:
	go build -tags lambda.norpc -ldflags '-s -w' -o '$(OUTPUT)' $(PACKAGE)
