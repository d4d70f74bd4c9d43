# Each target fetches the programs that it needs into .tools.
export PATH := $(PATH):$(CURDIR)/.tools/bin

CARGO ?= cargo
SCRIPTS = .ci/run .ci/tools .ci/bundle .ci/install-plugin $(wildcard tests/*/*.sh examples/*/*.sh)

.PHONY: package test lint bench clean

## Builds crdpack, and with it the package in this folder: dist/*.tgz
package:
	.ci/tools helm
	$(CARGO) run --locked -- sync --locked
	$(CARGO) run --locked --quiet -- package

test:
	.ci/tools test
	$(CARGO) test --locked --no-fail-fast

lint:
	$(CARGO) fmt --check
	$(CARGO) check --locked
	$(CARGO) clippy --locked --all-targets -- -D warnings
	shellcheck $(SCRIPTS)

## Needs the corpus of real charts: see docs/benchmarks.md
bench:
	.ci/tools bench
	$(CARGO) build --locked --release
	python3 -B .ci/bench $(ONLY)

clean:
	rm -rf dist .tools
	$(CARGO) clean
