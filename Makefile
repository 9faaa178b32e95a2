SCENARIO ?=
ARGS ?=
VERSION := $(shell git describe --tags --always --dirty 2>/dev/null)

.PHONY: build bench peers test race lint

build:
	CGO_ENABLED=0 go build -trimpath -ldflags "-X main.release=$(VERSION)" -o bin/gatebench ./cmd/gatebench

bench: build
	bin/gatebench run $(if $(SCENARIO),"$(SCENARIO)") $(ARGS)

peers: build
	go build -o bin/floor ./bench/peers/floor
	go run ./bench/peers $(ARGS)

# One package at a time: tests of timing should not compete for CPUs.
test:
	go test -p 1 ./...

# The models share the most between threads. The second line covers the poller that macOS uses.
race:
	go test -race -short ./gateways/...
	go test -tags gnetpoll -short ./gateways ./internal/loop

lint:
	go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...
	golangci-lint run
