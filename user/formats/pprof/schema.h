/* The field numbers of profile.proto, by message. */
#pragma once

enum pprof_profile_field {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
	PPROF_TIME_NS = 9,
	PPROF_DURATION_NS,
	PPROF_PERIOD_TYPE,
	PPROF_PERIOD,
	PPROF_DEFAULT_SAMPLE_TYPE = 14,
	PPROF_FIELD_LIMIT = 16, /* above the numbers of every message */
};

enum pprof_value_type_field {
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT,
};

enum pprof_sample_field {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL,
};

enum pprof_label_field {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER,
	LABEL_UNIT,
};

enum pprof_mapping_field {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_FILE_OFFSET,
	MAPPING_PATH,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINED_FRAMES,
};

enum pprof_location_field {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE, /* repeated, the innermost inlined call first */
};

enum pprof_line_field {
	LINE_FUNCTION = 1,
	LINE_NUMBER,
};

enum pprof_function_field {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE,
	FUNCTION_START_LINE,
};

/* ebprof's own unit for counts that have fractions, which pprof's values cannot hold. */
#define PPROF_MILLIONTHS "millionths"
#define PPROF_MILLION 1e6

/* The period types of memory: Go's for a heap, and ebprof's own for --rss. */
#define PPROF_HEAP_PERIOD "space"
#define PPROF_RESIDENT_PERIOD "rss"
