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
LEFT_OUT := dlopen ZSTD_createCCtx ZSTD_freeCCtx ZSTD_compressStream2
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

-include $(DESCRIBE_OBJECTS:.o=.d)

.PHONY: demo static arm64 arm64-static manual install uninstall deb
