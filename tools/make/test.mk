# Test programs, the builds that they run in, and the targets that check the tree.
UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))
# Any other source beside the tests is code that they share.
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c %_fuzz.c,$(wildcard tests/unit/*.c tests/fuzz/*.c)))
TEST_LIBRARIES := $(BUILD)/libtestsupport.a $(BUILD)/libebprof.a

SANITIZE := -O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
INSTRUMENTED = $(SUBMAKE) $(JOBS) CC=$(CLANG) HARDENING=

$(BUILD)/libtestsupport.a: $(TEST_SUPPORT) | $(BUILD)/.packages-found
	$(call quietly,AR)rm -f $@ && $(AR) rcs $@ $^

$(UNITS): %: %.o $(TEST_LIBRARIES)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -lcmocka -o $@

$(FUZZERS): %: %.o $(TEST_LIBRARIES)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer $^ $(LIBS) -lcmocka -o $@

units: $(UNITS)
fuzzers: $(FUZZERS)

# The fuzzers' objects serve, which saves a build.
sanitized-units:
	@$(MAKE) $(INSTRUMENTED) BUILD=$(BUILD)/fuzz CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' units

sanitized:
	@$(MAKE) $(INSTRUMENTED) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' all

sanitized-fuzzers:
	@$(MAKE) $(INSTRUMENTED) BUILD=$(BUILD)/fuzz CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' fuzzers

test:
	@tools/packages install build static test guest deb npm
	@BUILD=$(BUILD) tools/test $(SUITE); status=$$?; $(HAND_BACK); exit $$status

lint: export TIDY_FLAGS = $(LANGUAGE_FLAGS) $(WARNINGS)
lint: export TIDY_BPF_FLAGS = $(BPF_CFLAGS)
lint:
	@tools/packages install npm
	@BUILD=$(BUILD) tools/lint $(FILES)

FUZZ ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 600

fuzz: sanitized-fuzzers
	@printf '%s\n' $(FUZZ) | BUILD=$(BUILD) xargs -t -n 1 -P $$(nproc) tools/fuzz $(FUZZ_SECONDS)

bench: all
	@tools/packages install bench
	@BUILD=$(BUILD) tools/bench/run

-include $(UNITS:=.d) $(FUZZERS:=.d) $(TEST_SUPPORT:.o=.d)

.PHONY: test lint fuzz bench units fuzzers sanitized sanitized-units sanitized-fuzzers
