# Builds build/ebprof. docs/development.md describes every target.
BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang
LLVM_STRIP ?= llvm-strip
CFLAGS ?= -O2 -g
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE := --no-print-directory

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 $(if $(CI),-Werror)
INCLUDES := -iquote . -iquote user
# The other builds for this architecture share it.
BPF_OBJECT := $(BUILD)/bpf/ebprof.bpf.o
LANGUAGE_FLAGS = -std=gnu17 -D_GNU_SOURCE -pthread $(INCLUDES) -DBPF_OBJECT_PATH='"$(BPF_OBJECT).gz"'
HARDENING ?= -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
ALL_CFLAGS = $(LANGUAGE_FLAGS) $(WARNINGS) $(HARDENING) -fPIE -ffunction-sections -fdata-sections \
	$(CPPFLAGS) $(CFLAGS)
LINK_MODE ?= -pie
ALL_LDFLAGS = -pthread $(CFLAGS) $(LINK_MODE) \
	-Wl,-O1,--as-needed,--gc-sections,--build-id,-z,relro,-z,now,-z,noexecstack $(LDFLAGS)
LIBS := -lbpf -ldw -lelf -lz -llzma -lzstd -liberty -ljson-c -lpcre2-8 -lncursesw -ltinfo -lm
# libdw.a needs one more.
STATIC_LIBS := $(LIBS) -lbz2

# The BPF target has no system headers of its own: it borrows the search path of the C compiler.
SYSTEM_INCLUDES = $(shell LC_ALL=C $(CC) $(CPPFLAGS) -E -v - </dev/null 2>&1 | \
	sed -n '/search starts here/,/End of search/s|^ \(/.*\)|-idirafter \1|p')
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu17 -O2 -g -gno-column-info \
	-D__TARGET_ARCH_$(if $(filter aarch64,$(ARCH)),arm64,x86) \
	$(INCLUDES) $(addprefix -include ,$(wildcard user/runtimes/*/walk.h)) \
	$(SYSTEM_INCLUDES) -Wall -Wshadow $(if $(CI),-Werror) -fdebug-prefix-map="$(CURDIR)"=.
# New clangs give this warning for libbpf's BPF_CORE_READ.
BPF_CFLAGS += -Wno-unknown-warning-option -Wno-default-const-init-var-unsafe

SOURCES := $(wildcard user/*/*.c user/*/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
ASSETS := $(filter-out %.c %.h,$(wildcard user/*/*.* user/*/*/*.*))
EMBEDDERS := $(patsubst %.c,$(BUILD)/%.o,$(shell grep -lE 'incbin|EMBED' $(SOURCES)))

quietly = $(if $(V),,@echo '  $(1) $@';)

all: $(BUILD)/ebprof

$(BUILD)/.packages-found: tools/packages.txt
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' CLANG='$(CLANG)' LLVM_STRIP='$(LLVM_STRIP)' tools/packages check
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.o: %.c | $(BUILD)/.packages-found
	@mkdir -p $(@D)
	$(call quietly,CC)$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

# What is stripped serves only a linker: libbpf needs the BTF, and none of that.
$(BPF_OBJECT): bpf/ebprof.bpf.c | $(BUILD)/.packages-found
	@mkdir -p $(@D)
	$(call quietly,BPF)$(CLANG) $(BPF_CFLAGS) -MMD -MP -c $< -o $@
	@$(LLVM_STRIP) --strip-debug --wildcard --strip-symbol='LBB*' --remove-section=.rel.BTF.ext $@

# Neither the compiler's dependency files nor link-time optimisation see what the assembler includes.
$(EMBEDDERS): $(ASSETS)
$(EMBEDDERS): ALL_CFLAGS += -fno-lto
$(BUILD)/user/capture/bpf/image.o: $(BPF_OBJECT).gz

$(BPF_OBJECT).gz: $(BPF_OBJECT)
	@gzip -9n <$< >$@

# The BPF object takes longest to compile, so it starts first.
$(BUILD)/ebprof: $(BPF_OBJECT) $(OBJECTS)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) $(OBJECTS) $(LIBS) -o $@

$(BUILD)/libebprof.a: $(filter-out %/main.o,$(OBJECTS))
	$(call quietly,AR)rm -f $@ && $(AR) rcs $@ $^

clean:
	rm -rf $(BUILD)

include $(wildcard tools/make/*.mk)
-include $(OBJECTS:.o=.d) $(BPF_OBJECT:.o=.d)

.PHONY: all clean
.DELETE_ON_ERROR:
