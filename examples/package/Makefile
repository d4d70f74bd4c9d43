# For a package's own repository. `make package` needs Helm, curl and sha256sum, and no Rust.
#
# Pin one release of crdpack: where its archives are, and the SHA-256 of each that your machines use.
CRDPACK_VERSION = 0.1.0
CRDPACK_RELEASES = https://releases.example.com/crdpack/v$(CRDPACK_VERSION)
SHA256_linux-x86_64 =
SHA256_linux-aarch64 =
SHA256_darwin-arm64 =

PLATFORM := $(shell uname -s | tr '[:upper:]' '[:lower:]')-$(shell uname -m)
SHA256 = $(SHA256_$(PLATFORM))
# The folder is named after the checksum, so a new pin fetches again.
TOOL = .tools/$(SHA256)
CRDPACK = $(TOOL)/crdpack/bin/crdpack

.PHONY: package check

package: $(CRDPACK)
	$(CRDPACK) package

# The full proof against upstream, for a change whose kptfile.lock you do not trust.
check: $(CRDPACK)
	$(CRDPACK) sync --check

$(CRDPACK):
	@test -n "$(SHA256)" || { echo "set SHA256_$(PLATFORM) in the Makefile" >&2; exit 1; }
	mkdir -p $(TOOL) && echo '*' > .tools/.gitignore
	curl --fail --silent --show-error --location --retry 3 --output $(TOOL)/release.tar.gz \
		"$(CRDPACK_RELEASES)/crdpack-$(CRDPACK_VERSION)-$(PLATFORM).tar.gz"
	echo "$(SHA256)  $(TOOL)/release.tar.gz" | $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) -c -
	tar -xzf $(TOOL)/release.tar.gz -C $(TOOL) crdpack/bin
