/* Text that comes from outside: making names safe to show, and parsing the numbers that people type. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

/* The length of the well-formed UTF-8 character at `text`, or 0 if there is none. */
size_t text_decode(const char *text, uint32_t *code_point);

/* Appends it as UTF-8. Zero, and a number that is no character, become U+FFFD. */
void text_append_code_point(struct buffer *text, uint32_t point);

/* The same for each character of UTF-16 text. Half of a surrogate pair is no character. */
void text_append_utf16(struct buffer *text, const uint16_t *units, size_t count);

/*
 * Appends `text` as valid UTF-8 that no terminal acts on, and that XML allows. Each byte of a control
 * character, a direction override or a broken sequence becomes \xNN. Clean text passes unchanged.
 */
void text_append_clean(struct buffer *buffer, const char *text);
NEVER_NULL char *text_clean(const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* How many insertions, deletions, changes and swaps of neighbours turn one short word into the other. */
size_t text_distance(const char *a, const char *b);

typedef VEC(uint32_t) number_list;

bool number_list_has(const number_list *list, uint32_t number);

/* Each of these parses the whole text, or returns a usage error that shows a correct example. */
struct error *text_parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *value);

/* A finite decimal number, not negative. */
struct error *text_parse_real(const char *text, double *value);

/* "30" (seconds), "1.5", "500ms", "2m", "1h30m". Zero is allowed. */
struct error *text_parse_time(const char *text, uint64_t *ns);

/* "4096", "64K", "1.5M", "2GiB": powers of 1,024. */
struct error *text_parse_size(const char *text, uint64_t *bytes);

/* "1,2,8-11", or with spaces or newlines between, as pgrep prints. Appends those not yet in the list. */
struct error *text_parse_numbers(const char *text, number_list *list);
