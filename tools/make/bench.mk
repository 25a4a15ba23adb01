# The programs that tools/bench/run needs. Workloads are built as distributions build: without frame pointers.
BENCH := $(BUILD)/bench
BENCH_TOOLS := $(patsubst tools/bench/%.c,$(BENCH)/%,$(wildcard tools/bench/*.c))
BENCH_WORKLOADS := $(patsubst tools/bench/workloads/%.c,$(BENCH)/%,$(wildcard tools/bench/workloads/*.c))
WORKLOAD_FLAGS = $(LANGUAGE_FLAGS) $(WARNINGS) -O2 -fomit-frame-pointer

$(BENCH_TOOLS): $(BENCH)/%: $(BUILD)/tools/bench/%.o $(BUILD)/libebprof.a
	@mkdir -p $(@D)
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

$(BENCH_WORKLOADS): $(BENCH)/%: tools/bench/workloads/%.c tools/bench/workloads/slices.h
	@mkdir -p $(@D)
	$(call quietly,CC)$(CC) $(WORKLOAD_FLAGS) $< -o $@

$(BENCH)/gaps_with_frame_pointers: tools/bench/workloads/gaps.c tools/bench/workloads/slices.h
	@mkdir -p $(@D)
	$(call quietly,CC)$(CC) $(WORKLOAD_FLAGS) -fno-omit-frame-pointer $< -o $@

$(BENCH)/crowd: tests/workloads/crowd.c
	@tools/compile-workload $(@D) crowd

bench-programs: all $(BENCH_TOOLS) $(BENCH_WORKLOADS) $(BENCH)/gaps_with_frame_pointers $(BENCH)/crowd

-include $(wildcard $(BUILD)/tools/bench/*.d)

.PHONY: bench-programs
