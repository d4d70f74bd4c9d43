# Each target fetches the programs that it needs into .tools.
export PATH := $(PATH):$(CURDIR)/.tools/bin

CARGO ?= cargo
SCRIPTS = .ci/run .ci/test .ci/tools .ci/bundle .ci/install-plugin $(wildcard tests/*/*.sh examples/*/*.sh)

.PHONY: package test corpus lint bench clean

## Builds crdpack, and with it the package in this folder: dist/*.tgz
package:
	.ci/tools helm
	$(CARGO) run --locked -- sync --locked
	$(CARGO) run --locked --quiet -- package

## Ends with the number of tests skipped, and why
test:
	.ci/tools test
	.ci/test $(CARGO) test --locked --no-fail-fast

## Fetches the real charts that tests and the benchmark read: see docs/testing.md
corpus:
	.ci/tools helm
	.ci/corpus $(ONLY)

lint:
	$(CARGO) fmt --check
	$(CARGO) check --locked
	$(CARGO) clippy --locked --all-targets -- -D warnings
	shellcheck $(SCRIPTS)

## Needs `make corpus`: see docs/benchmarks.md
bench:
	.ci/tools bench
	$(CARGO) build --locked --release
	python3 -B .ci/bench $(ONLY)

clean:
	rm -rf dist .tools
	$(CARGO) clean
