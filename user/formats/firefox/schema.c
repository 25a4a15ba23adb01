/* The names of saved fields. */
#include "formats/firefox/schema.h"

const struct saved_field saved_profile_fields[] = {
	{ "event", SAVED_TEXT, offsetof(struct profile, event) },
	{ "periodNs", SAVED_U64, offsetof(struct profile, period_ns) },
	{ "startUnixNs", SAVED_U64, offsetof(struct profile, start_unix_ns) },
	{ "durationNs", SAVED_U64, offsetof(struct profile, duration_ns) },
	{ "lacksStates", SAVED_BOOL, offsetof(struct profile, lacks_states) },
	{ "target", SAVED_TEXT, offsetof(struct profile, target) },
	{ "system", SAVED_TEXT, offsetof(struct profile, system) },
	{ "arch", SAVED_TEXT, offsetof(struct profile, arch) },
	{ "sampleCount", SAVED_U64, offsetof(struct profile, stats.samples) },
	{ "lost", SAVED_U64, offsetof(struct profile, stats.lost) },
	{ "incomplete", SAVED_U64, offsetof(struct profile, stats.incomplete) },
	{ "frameCount", SAVED_U64, offsetof(struct profile, stats.frames) },
	{ "namedFrameCount", SAVED_U64, offsetof(struct profile, stats.named_frames) },
	{ "ownCpuNs", SAVED_U64, offsetof(struct profile, stats.own_cpu_ns) },
	{ "queuedNs", SAVED_U64, offsetof(struct profile, stats.queued_ns) },
	{ "hint", SAVED_TEXT, offsetof(struct profile, stats.hint) },
	{ "measuredNs", SAVED_U64, offsetof(struct profile, stats.measured_ns) },
	{ "memoryKind", SAVED_U32, offsetof(struct profile, memory.kind) },
	{ "sampleBytes", SAVED_U64, offsetof(struct profile, memory.sample_bytes) },
	{ "gatheredNs", SAVED_U64, offsetof(struct profile, memory.gathered_ns) },
	{ "isAtExit", SAVED_BOOL, offsetof(struct profile, memory.is_at_exit) },
	{ "wasKilled", SAVED_BOOL, offsetof(struct profile, memory.was_killed) },
	{ "hasKernelFigures", SAVED_BOOL, offsetof(struct profile, memory.has_kernel_figures) },
	{ "kernelBytesBefore", SAVED_U64, offsetof(struct profile, memory.kernel_before) },
	{ "kernelBytesAfter", SAVED_U64, offsetof(struct profile, memory.kernel_after) },
	{ "kernelAgeNs", SAVED_U64, offsetof(struct profile, memory.kernel_age_ns) },
	{ "fileGrowthBytes", SAVED_U64, offsetof(struct profile, memory.file_growth) },
	{ 0 },
};

const struct saved_field saved_container_fields[] = {
	{ "name", SAVED_TEXT, offsetof(struct profile_container, name) },
	{ "id", SAVED_TEXT, offsetof(struct profile_container, id) },
	{ "runtime", SAVED_TEXT, offsetof(struct profile_container, runtime) },
	{ "pod", SAVED_TEXT, offsetof(struct profile_container, pod) },
	{ "namespace", SAVED_TEXT, offsetof(struct profile_container, pod_namespace) },
	{ "host", SAVED_TEXT, offsetof(struct profile_container, host) },
	{ "usageNs", SAVED_U64, offsetof(struct profile_container, usage_ns) },
	{ "quotaMillicores", SAVED_U64, offsetof(struct profile_container, quota_millicores) },
	{ "periods", SAVED_U64, offsetof(struct profile_container, periods) },
	{ "throttledPeriods", SAVED_U64, offsetof(struct profile_container, throttled_periods) },
	{ "throttledNs", SAVED_U64, offsetof(struct profile_container, throttled_ns) },
	{ "pressureNs", SAVED_U64, offsetof(struct profile_container, pressure_ns) },
	{ "measuredNs", SAVED_U64, offsetof(struct profile_container, measured_ns) },
	{ "hasCpuFigures", SAVED_BOOL, offsetof(struct profile_container, has_cpu_figures) },
	{ "hasPressure", SAVED_BOOL, offsetof(struct profile_container, has_pressure) },
	{ "memoryReadUnixNs", SAVED_U64, offsetof(struct profile_container, memory.read_unix_ns) },
	{ "memoryUsedBytes", SAVED_U64, offsetof(struct profile_container, memory.used_bytes) },
	{ "memoryLimitBytes", SAVED_U64, offsetof(struct profile_container, memory.limit_bytes) },
	{ "memoryFreeBytes", SAVED_U64, offsetof(struct profile_container, memory.free_bytes) },
	{ "memoryGrowthPerMinute", SAVED_U64, offsetof(struct profile_container, memory.growth_per_minute) },
	{ "oomKills", SAVED_U64, offsetof(struct profile_container, memory.oom_kills) },
	{ "memoryPressureNs", SAVED_U64, offsetof(struct profile_container, memory.pressure_ns) },
	{ "ioPressureNs", SAVED_U64, offsetof(struct profile_container, memory.io_pressure_ns) },
	{ "hasMemoryPressure", SAVED_BOOL, offsetof(struct profile_container, memory.has_pressure) },
	{ 0 },
};

const struct saved_field saved_process_fields[] = {
	{ "pid", SAVED_U32, offsetof(struct profile_process, pid) },
	{ "startNs", SAVED_U64, offsetof(struct profile_process, start_ns) },
	{ "name", SAVED_TEXT, offsetof(struct profile_process, name) },
	{ "cmdline", SAVED_TEXT, offsetof(struct profile_process, cmdline) },
	{ "host", SAVED_TEXT, offsetof(struct profile_process, host) },
	{ "cgroup", SAVED_TEXT, offsetof(struct profile_process, cgroup) },
	{ "container", SAVED_U32, offsetof(struct profile_process, container) },
	{ 0 },
};

const struct saved_field saved_thread_fields[] = {
	{ "process", SAVED_U32, offsetof(struct profile_thread, process) },
	{ "tid", SAVED_U32, offsetof(struct profile_thread, tid) },
	{ "name", SAVED_TEXT, offsetof(struct profile_thread, name) },
	{ 0 },
};

const struct saved_field saved_mapping_fields[] = {
	{ "start", SAVED_U64, offsetof(struct profile_mapping, start) },
	{ "end", SAVED_U64, offsetof(struct profile_mapping, end) },
	{ "fileOffset", SAVED_U64, offsetof(struct profile_mapping, file_offset) },
	{ 0 },
};

const struct saved_field saved_spell_fields[] = {
	{ "tid", SAVED_U32, offsetof(struct queue_spell, tid) },
	{ "startNs", SAVED_U64, offsetof(struct queue_spell, start_ns) },
	{ "endNs", SAVED_U64, offsetof(struct queue_spell, end_ns) },
	{ "queuedNs", SAVED_U64, offsetof(struct queue_spell, queued_ns) },
	{ 0 },
};

const struct saved_field saved_range_fields[] = {
	{ "startNs", SAVED_U64, offsetof(struct time_range, start_ns) },
	{ "endNs", SAVED_U64, offsetof(struct time_range, end_ns) },
	{ 0 },
};

const struct saved_field saved_label_fields[] = {
	{ "key", SAVED_TEXT, offsetof(struct sample_label, key) },
	{ "text", SAVED_TEXT, offsetof(struct sample_label, text) },
	{ "number", SAVED_U64, offsetof(struct sample_label, number) },
	{ "unit", SAVED_TEXT, offsetof(struct sample_label, unit) },
	{ "rest", SAVED_U32, offsetof(struct sample_label, rest) },
	{ 0 },
};

const struct saved_field saved_value_fields[] = {
	{ "type", SAVED_TEXT, offsetof(struct extra_value, type) },
	{ "unit", SAVED_TEXT, offsetof(struct extra_value, unit) },
	{ 0 },
};

const char *const saved_unit_names[] = {
	[UNIT_SAMPLES] = "samples",
	[UNIT_MICROSECONDS] = "microseconds",
	[UNIT_EVENTS] = "events",
};

const struct firefox_category firefox_categories[] = {
	[KIND_NATIVE] = { "Native", "yellow" }, [KIND_KERNEL] = { "Kernel", "orange" },
	[KIND_JIT] = { "JIT", "green" },        [KIND_INTERPRETED] = { "Interpreted", "blue" },
	[KIND_LABEL] = { "Label", "grey" },
};
