# Other builds of the same program, and ways to install it.
CROSS := aarch64-linux-gnu-

arm64:
	@sysroot=$$(tools/guest-files sysroot) && $(MAKE) $(SUBMAKE) $(JOBS) BUILD=$(BUILD)/arm64 \
		CC=$(CROSS)gcc AR=$(CROSS)ar CPPFLAGS="--sysroot=$$sysroot" LDFLAGS="--sysroot=$$sysroot" all

.PHONY: arm64
