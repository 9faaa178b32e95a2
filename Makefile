SCENARIO ?=
ARGS ?=
PREFIX ?= $(HOME)/.local
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
VERSION := $(or $(shell git describe --tags --always --dirty 2>/dev/null),unknown)
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=$(VERSION)"

.PHONY: build install bench dist peers test race lint

build:
	$(BUILD) -o bin/gatebench ./cmd/gatebench

install: build
	mkdir -p "$(PREFIX)/bin"
	install bin/gatebench "$(PREFIX)/bin/gatebench"

bench: build
	bin/gatebench run $(if $(SCENARIO),"$(SCENARIO)") $(ARGS)

dist: build
	rm -rf dist
	mkdir -p dist/common/completion dist/common/schema
	for shell in bash zsh fish; do bin/gatebench completion $$shell > dist/common/completion/gatebench.$$shell || exit 1; done
	for kind in scenario gateway egress; do bin/gatebench schema $$kind > dist/common/schema/$$kind.json || exit 1; done
	cp -R README.md CHANGELOG.md docs dist/common
	mkdir dist/common/results && cp -R results/reference dist/common/results && rm -r dist/common/results/reference/trials
	set -e; for platform in $(PLATFORMS); do \
		name=gatebench-$(VERSION)-$$platform; \
		cp -R dist/common dist/$$name; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o dist/$$name/gatebench ./cmd/gatebench; \
		chmod -R a+rX dist/$$name; \
		tar -C dist --owner=0 --group=0 -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	rm -r dist/common
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

peers: build
	go build -o bin/floor ./bench/peers/floor
	go run ./bench/peers $(ARGS)

# One package at a time: tests of timing should not compete for CPUs.
test:
	go test -p 1 -parallel 4 -timeout 20m ./...

# The models share the most between threads. The second line covers the poller that macOS uses.
race:
	CGO_ENABLED=1 go test -race -short -parallel 4 ./gateways/...
	go test -tags gnetpoll -short -parallel 4 ./gateways ./internal/loop -skip 'Key|Quota|Cache|Roles|Ride|Policies'

# To vet for macOS, Go compiles every dependency again, which is quicker unoptimised.
lint:
	go vet ./...
	GOOS=darwin GOARCH=arm64 go vet -gcflags='all=-N -l -dwarf=false' ./...
	golangci-lint run
