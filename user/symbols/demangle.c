#include "symbols/demangle.h"

#include <setjmp.h>

/* The demanglers need nothing from libiberty.h, whose xmemdup is not ours. */
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "base/buffer.h"
#include "base/deadline.h"

/* The C++ demangler's use of the stack grows with the length of the name. */
#define MAX_MANGLED 8192
#define MAX_DEMANGLED (32u << 10)

/* Back-references let a name describe a tree of exponential size, which is searched before anything is
 * printed. */
#define MAX_HARMLESS 200
#define TIMEOUT_NS NS_PER_SECOND

struct job {
	char *mangled;
	int options;
	struct buffer text; /* empty on failure */
	jmp_buf too_long;
};

static void collect(const char *piece, size_t size, void *context)
{
	struct job *job = context;

	if (job->text.len + size > MAX_DEMANGLED)
		longjmp(job->too_long, 1);
	buffer_append(&job->text, piece, size);
}

static void run_job(void *context)
{
	struct job *job = context;

	if (!setjmp(job->too_long)) {
		/* Rust first: its older scheme is also valid C++, with a hash for a last part. */
		if (rust_demangle_callback(job->mangled, 0, collect, job))
			return;
		buffer_truncate(&job->text, 0);
		/* libiberty's recursion limit would refuse every name of over 1,024 characters. */
		if (cplus_demangle_v3_callback(job->mangled, job->options | DMGL_NO_RECURSE_LIMIT, collect,
					       job))
			return;
	}
	buffer_truncate(&job->text, 0);
}

static void free_job(void *context)
{
	struct job *job = context;

	buffer_free(&job->text);
	free(job->mangled);
	free(job);
}

static size_t length_without_suffixes(const char *symbol)
{
	static const char *const suffixes[] = { "cold",     "part",       "isra",   "constprop", "llvm",
						"lto_priv", "localalias", "__uniq", "__part" };
	size_t len = strcspn(symbol, "@");

	for (const char *dot = symbol; (dot = strchr(dot, '.')) && dot < symbol + len; dot++) {
		size_t word = strcspn(dot + 1, ".@");

		for (size_t i = 0; i < ARRAY_LEN(suffixes) && dot > symbol; i++)
			if (strlen(suffixes[i]) == word && !memcmp(dot + 1, suffixes[i], word))
				return dot - symbol;
	}
	return len ? len : strlen(symbol);
}

static const char *keep(struct demangler *demangler, const char *text, size_t len)
{
	return interner_text(demangler->strings, interner_add_bytes(demangler->strings, text, len));
}

const char *demangle(struct demangler *demangler, const char *symbol)
{
	size_t len = length_without_suffixes(symbol);
	bool is_mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');

	if (!is_mangled || len > (demangler->has_given_up ? MAX_HARMLESS : MAX_MANGLED))
		return keep(demangler, symbol, len);
	struct job *job = NEW(struct job);

	job->mangled = xstrndup(symbol, len);
	job->options = DMGL_ANSI | (demangler->keeps_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0);
	if (len <= MAX_HARMLESS) {
		run_job(job);
	} else if (!deadline_run(run_job, free_job, job, TIMEOUT_NS)) {
		demangler->has_given_up = true;
		return keep(demangler, symbol, len);
	}
	const char *name =
		job->text.len ? keep(demangler, job->text.data, job->text.len) : keep(demangler, symbol, len);

	free_job(job);
	return name;
}

/* Rust's older scheme is that of C++ with a hash for the last part: "17h", 16 hex digits, and "E". */
static bool ends_in_rust_hash(const char *symbol)
{
	size_t len = length_without_suffixes(symbol);
	const char *hash = symbol + len - MIN(len, 20);

	return !strncmp(hash, "17h", 3) && strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E';
}

const char *mangling_language(const char *symbol)
{
	if (!strncmp(symbol, "_Z", 2))
		return ends_in_rust_hash(symbol) ? "rust" : "c++";
	/* Each path of Rust's newer scheme has a crate in it. A C name such as _RAND_bytes does not start so.
	 */
	if (!strncmp(symbol, "_R", 2) && symbol[2] && strchr("NIMXY", symbol[2]) && strstr(symbol, "Cs"))
		return "rust";
	return NULL;
}
