# The demo, the other builds of the same program, and the ways to install it.
CROSS := aarch64-linux-gnu-
PACK_RELOCATIONS = $(shell $$($(CC) -print-prog-name=ld) --help | grep -q pack-relative-relocs && \
	echo -Wl,-z,pack-relative-relocs)

# After `sudo make`, the user must still be able to build.
HAND_BACK = [ -z "$$SUDO_UID" ] || chown -fhR "$$SUDO_UID:$$SUDO_GID" $(BUILD) tests/node_modules || true

demo:
	@tools/packages install build
	@$(MAKE) $(SUBMAKE) $(JOBS) all
	@tools/compile-workload $(BUILD)/demo mixed
	@$(HAND_BACK)
	$(BUILD)/ebprof --as-root -- $(BUILD)/demo/mixed 2000 1000

# user/static/*.c say why.
LEFT_OUT := dlopen ZSTD_createCCtx ZSTD_freeCCtx ZSTD_compressStream2 \
	_pcre2_jit_free_8 _pcre2_jit_check_exec_8 pcre2_jit_match_8 \
	mbedtls_ssl_handshake_server_step $(addprefix mbedtls_test_,ca_crt ca_crt_len cli_crt cli_crt_len)
STATIC_LIBS += -lhttp_parser -lmbedtls -lmbedx509 -lmbedcrypto
# Nothing in ebprof unwinds its own stack.
NO_UNWIND_TABLES := -fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--no-eh-frame-hdr

# Optimised for size, and with packed relocations where the linker has them, to stay under 5 MB.
static:
	@$(MAKE) $(SUBMAKE) $(JOBS) BUILD=$(BUILD)/static BPF_OBJECT=$(BPF_OBJECT) CFLAGS='-Os -flto=auto -DEBPROF_STATIC $(NO_UNWIND_TABLES)' \
		LINK_MODE='-static-pie -s $(LEFT_OUT:%=-Wl,--wrap=%) $(PACK_RELOCATIONS)' LIBS='$(STATIC_LIBS)' all
	@cp $(BUILD)/static/ebprof $(BUILD)/ebprof-static

arm64 arm64-static:
	@sysroot=$$(tools/guest-files sysroot) && $(MAKE) $(SUBMAKE) $(JOBS) BUILD=$(BUILD)/arm64 \
		CC=$(CROSS)gcc AR=$(CROSS)ar CPPFLAGS="--sysroot=$$sysroot" LDFLAGS="--sysroot=$$sysroot" \
		$(if $(findstring static,$@),static,all)

DESCRIBE := $(BUILD)/manual/describe
DESCRIBE_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tools/manual/*.c))
COMPLETIONS := $(addprefix $(BUILD)/manual/ebprof.,bash zsh fish)

$(DESCRIBE): $(DESCRIBE_OBJECTS) $(BUILD)/libebprof.a
	@mkdir -p $(@D)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/manual/ebprof.1: $(DESCRIBE) tools/manual/closing.1
	$(call quietly,GEN)$(DESCRIBE) man >$@ && cat tools/manual/closing.1 >>$@

$(COMPLETIONS): $(BUILD)/manual/ebprof.%: $(DESCRIBE)
	$(call quietly,GEN)$(DESCRIBE) $* >$@

manual: $(BUILD)/manual/ebprof.1 $(COMPLETIONS)

SHARE = $(DESTDIR)$(PREFIX)/share
ZSH_COMPLETIONS ?= zsh/site-functions
INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/ebprof
INSTALLED_MAN = $(SHARE)/man/man1/ebprof.1
INSTALLED_BASH = $(SHARE)/bash-completion/completions/ebprof
INSTALLED_ZSH = $(SHARE)/$(ZSH_COMPLETIONS)/_ebprof
INSTALLED_FISH = $(SHARE)/fish/vendor_completions.d/ebprof.fish
INSTALLED_DOCS = $(SHARE)/doc/ebprof

install: all manual
	install -D -m 755 $(BUILD)/ebprof "$(INSTALLED_PROGRAM)"
	install -D -m 644 $(BUILD)/manual/ebprof.1 "$(INSTALLED_MAN)"
	install -D -m 644 $(BUILD)/manual/ebprof.bash "$(INSTALLED_BASH)"
	install -D -m 644 $(BUILD)/manual/ebprof.zsh "$(INSTALLED_ZSH)"
	install -D -m 644 $(BUILD)/manual/ebprof.fish "$(INSTALLED_FISH)"
	@for page in $(wildcard README.md LICENSE docs/*.* docs/*/*.*); do \
		install -D -m 644 $$page "$(INSTALLED_DOCS)/$$page" || exit; done

uninstall:
	rm -f "$(INSTALLED_PROGRAM)" "$(INSTALLED_MAN)" "$(INSTALLED_BASH)" "$(INSTALLED_ZSH)" "$(INSTALLED_FISH)"
	rm -rf "$(INSTALLED_DOCS)"

deb:
	@rm -rf $(BUILD)/deb
	@$(MAKE) $(SUBMAKE) $(JOBS) -s install DESTDIR=$(BUILD)/deb/debian/ebprof PREFIX=/usr \
		ZSH_COMPLETIONS=zsh/vendor-completions
	@tools/build-deb $(BUILD)/deb

# What tools/deploy/Containerfile copies. The authorities are Mozilla's, without any that this machine has added.
IMAGE := $(BUILD)/image
AUTHORITIES ?= /usr/share/ca-certificates/mozilla/*.crt

image: static
	@rm -rf $(IMAGE)
	@install -D -m 755 $(BUILD)/ebprof-static $(IMAGE)/usr/bin/ebprof
	@install -d -m 755 $(IMAGE)/etc/ssl/certs
	@install -d -m 1777 $(IMAGE)/tmp
	@awk 1 $(AUTHORITIES) >$(IMAGE)/etc/ssl/certs/ca-certificates.crt
	@chmod 644 $(IMAGE)/etc/ssl/certs/ca-certificates.crt

DIST := $(BUILD)/dist
DIST_SOURCES := Makefile LICENSE README.md bpf docs include tests tools user

# One after the other, because the builds share the BPF object.
dist:
	@[ $(ARCH) = x86_64 ] || { echo "make dist cross-builds for arm64, so it must run on x86-64" >&2; exit 1; }
	@for target in deb static arm64-static; do $(MAKE) $(SUBMAKE) $$target || exit; done
	@rm -rf $(DIST) && mkdir $(DIST)
	@cp $(BUILD)/ebprof-static $(DIST)/ebprof-$(VERSION)-x86_64
	@cp $(BUILD)/arm64/ebprof-static $(DIST)/ebprof-$(VERSION)-aarch64
	@cp $(BUILD)/ebprof_$(VERSION)_amd64.deb $(DIST)
	@tar -czf $(DIST)/ebprof-$(VERSION).tar.gz --transform 's|^|ebprof-$(VERSION)/|S' --sort=name \
		--owner=0 --group=0 --exclude=node_modules --exclude=__pycache__ $(DIST_SOURCES)
	@sed -e 's/@VERSION@/$(VERSION)/' -e "s/@COMMIT@/$$(cat $(BUILD)/commit)/" \
		-e "s/@BUILD_REQUIRES@/$$(awk '$$1 == "build" { print $$3 }' tools/packages.txt | xargs)/" \
		tools/deploy/ebprof.spec.in >$(DIST)/ebprof.spec
	@cd $(DIST) && sha256sum ebprof* >SHA256SUMS
	@ls -1 $(DIST)/*

-include $(DESCRIBE_OBJECTS:.o=.d)

.PHONY: demo static arm64 arm64-static manual install uninstall deb image dist
