#include "formats/other_files.h"

#include "base/text.h"

#define READABLE \
	"ebprof reads Firefox Profiler JSON, pprof, folded stacks, .cpuprofile, speedscope, and the text of perf script, bpftrace and bcc"
#define MAX_LINES_BEFORE_JSON 10
#define MAGIC(bytes) bytes, sizeof(bytes) - 1

/* Each is a name and a fix. */
#define DRAWING(what) what, "a drawing cannot be read back; use the profile that it was made from"
#define LEGACY_PPROF "pprof's legacy format", "convert it: go tool pprof -proto PROGRAM FILE > out.pb.gz"
#define CALLGRIND             \
	"callgrind's output", \
		"it has calls but no stacks; speedscope estimates them: run npx speedscope FILE, choose Export, and read that file"

static const struct {
	const char *magic;
	size_t len;
	const char *what;
	const char *fix;
} others[] = {
	{ MAGIC("PERFILE2"), "a perf.data file",
	  "pipe it in as text: perf script -i FILE | ebprof report -" },
	{ MAGIC("FLR\0"), "a Java Flight Recorder (JFR) file",
	  "convert it with async-profiler's converter: jfrconv FILE out.collapsed" },
	{ MAGIC("\xdc\xdfJSLB"), "the Firefox Profiler's binary form (JSLB)",
	  "convert it with that project's tool: node profiler-edit.js -i FILE -o out.json; or give samply an output name that ends in .json.gz" },
	{ MAGIC("# callgrind format"), CALLGRIND },
	{ MAGIC("version: 1\ncreator: "), CALLGRIND },
	{ MAGIC("version: 1\r\ncreator: "), CALLGRIND },
	{ MAGIC("events: "), CALLGRIND },
	/* gperftools starts with the words 0, 3 and 0, of 64 or 32 bits. */
	{ MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), LEGACY_PPROF },
	{ MAGIC("\0\0\0\0\3\0\0\0\0\0\0\0"), LEGACY_PPROF },
	{ MAGIC("heap profile: "), LEGACY_PPROF },
	{ MAGIC("goroutine profile: "), LEGACY_PPROF },
	{ MAGIC("threadcreate profile: "), LEGACY_PPROF },
	{ MAGIC("--- contention"), LEGACY_PPROF },
	{ MAGIC("--- mutex:"), LEGACY_PPROF },
	{ MAGIC("--- heapz"), LEGACY_PPROF },
	{ MAGIC("--- threadz"), LEGACY_PPROF },
	{ MAGIC("heap_v2/"), "jemalloc's heap profile",
	  "convert it: jeprof --collapsed PROGRAM FILE > out.folded" },
	{ MAGIC("{\"type\": \"attached_probes\""), "bpftrace's JSON", "run bpftrace without -f json" },
	{ MAGIC("\177ELF"), "a program", "to profile it: ebprof -- PROGRAM" },
	{ MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd", "pipe it in: zstdcat FILE | ebprof report -" },
	{ MAGIC("\3757zXZ"), "compressed with xz", "pipe it in: xzcat FILE | ebprof report -" },
	{ MAGIC("BZh91AY"), "compressed with bzip2", "pipe it in: bzcat FILE | ebprof report -" },
	{ MAGIC("PK\3\4"), "a zip archive", "unpack it first" },
	{ MAGIC("<?xml"), DRAWING("XML or SVG") },
	{ MAGIC("<!DOCTYPE"), DRAWING("a web page") },
};

static struct error *refusal(const char *what, const char *fix)
{
	return error_hint(error_new("it is %s, not a profile that ebprof reads", what), "%s", fix);
}

/* A message, a comment or a Markdown fence often comes before JSON that was redirected or pasted. */
static struct error *text_before_json_error(const char *head)
{
	const char *line = head;

	for (size_t number = 1; line && number <= MAX_LINES_BEFORE_JSON; number++) {
		if (json_starts_object(line, strnlen(line, 3)))
			return number == 1
				       ? NULL
				       : error_hint(
						 error_new("it has other text before its JSON"),
						 "remove the lines before line %zu, and any after the JSON",
						 number);
		line = strchr(line, '\n');
		line = line ? line + 1 : NULL;
	}
	return NULL;
}

struct error *other_file_error(const struct buffer *head)
{
	size_t bom = input_bom_len(head->data, head->len);

	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		if (head->len - bom >= others[i].len &&
		    !memcmp(head->data + bom, others[i].magic, others[i].len))
			return refusal(others[i].what, others[i].fix);
	return text_before_json_error(buffer_text(head));
}

struct error *other_json_error(const struct json *root)
{
	if (json_member(root, "traceEvents"))
		return refusal("a Chrome trace",
			       "run npx speedscope FILE, choose Export, and read that file");
	return error_hint(
		error_new("it is JSON, but not a Firefox profile, a .cpuprofile or speedscope's format"),
		READABLE);
}

struct error *unknown_file_error(void)
{
	return error_hint(error_new("it is not a profile, or is damaged"), READABLE);
}
