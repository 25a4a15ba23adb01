# Test programs, the builds that they run in, and the targets that check the tree.
UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
PIPELINE_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/pipeline/*_test.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))
# Any other source beside the tests is code that they share.
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c %_fuzz.c,$(wildcard tests/unit/*.c tests/fuzz/*.c)))
PIPELINE_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard tests/pipeline/*.c)))
TEST_LIBRARIES := $(EXTRA_TEST_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/libtestsupport.a $(BUILD)/libebprof.a

SANITIZE := -O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_THREADS := -O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=thread
INSTRUMENTED = $(SUBMAKE) $(JOBS) BPF_OBJECT=$(BPF_OBJECT) CC=$(CLANG) HARDENING=

$(BUILD)/libtestsupport.a: $(TEST_SUPPORT) | $(BUILD)/.packages-found
	$(call quietly,AR)rm -f $@ && $(AR) rcs $@ $^

$(UNITS): %: %.o $(TEST_LIBRARIES)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -lcmocka -o $@

$(PIPELINE_TESTS): %: %.o $(PIPELINE_SUPPORT) $(TEST_LIBRARIES)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -lcmocka -o $@

$(FUZZERS): %: %.o $(TEST_LIBRARIES)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer $^ $(LIBS) -lcmocka -o $@

units: $(UNITS) $(PIPELINE_TESTS)
fuzzers: $(FUZZERS)

# The fuzzers' objects serve, which saves a build.
sanitized-units:
	@$(MAKE) $(INSTRUMENTED) BUILD=$(BUILD)/fuzz CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' units

tsan-units:
	@$(MAKE) $(INSTRUMENTED) BUILD=$(BUILD)/tsan CFLAGS='$(SANITIZE_THREADS)' \
		EXTRA_TEST_SOURCES=tests/lib/tsan_join.c units

sanitized:
	@$(MAKE) $(INSTRUMENTED) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' all

sanitized-fuzzers:
	@$(MAKE) $(INSTRUMENTED) BUILD=$(BUILD)/fuzz CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' fuzzers

TEST_PACKAGES := build static test guest deb npm
run_tier = BUILD=$(BUILD) tools/test --tier $(1) $(SUITE); status=$$?; $(HAND_BACK); exit $$status

check:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' CLANG='$(CLANG)' LLVM_STRIP='$(LLVM_STRIP)' tools/packages check build units
	@$(call run_tier,check)

test:
	@tools/packages install $(TEST_PACKAGES)
	@$(call run_tier,test)

test-all:
	@tools/packages install $(TEST_PACKAGES) test-all
	@$(call run_tier,all)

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

-include $(UNITS:=.d) $(PIPELINE_TESTS:=.d) $(FUZZERS:=.d) $(TEST_SUPPORT:.o=.d) $(PIPELINE_SUPPORT:.o=.d)

.PHONY: check test test-all lint fuzz bench units fuzzers sanitized sanitized-units tsan-units sanitized-fuzzers
