#include "symbols/demangle.h"

#include <ctype.h>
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

/* The D demangler has no limit of its own on what back-references expand to. */
#define MAX_D_EXPANSION (4u << 20)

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

/* For libiberty's D demangler. Its own would come with a second xmalloc. */
void *xrealloc(void *old, size_t size);

void *xrealloc(void *old, size_t size)
{
	return xreallocarray(old, size, 1);
}

/*
 * A back-reference is "Q" and a distance in base 26, whose last digit is in lower case. 0 if there is none.
 */
static size_t d_reference_distance(const char *at)
{
	size_t distance = 0;

	if (*at++ != 'Q')
		return 0;
	for (; *at >= 'A' && *at <= 'Z' && distance < MAX_MANGLED; at++)
		distance = distance * 26 + *at - 'A';
	return *at >= 'a' && *at <= 'z' ? distance * 26 + *at - 'a' : 0;
}

/*
 * A reference to a type repeats at most all that lies between them. One to an identifier repeats only that.
 */
static bool may_expand_too_far(const char *mangled)
{
	size_t len = strlen(mangled);
	AUTO_FREE uint64_t *size_before = xcalloc(len + 1, sizeof(*size_before));

	for (size_t i = 0; i < len; i++) {
		size_t distance = d_reference_distance(mangled + i);
		uint64_t size = 1;

		if (distance && distance <= i)
			size = isdigit((unsigned char)mangled[i - distance])
				       ? MIN(strtoul(mangled + i - distance, NULL, 10), len)
				       : size_before[i] - size_before[i - distance];
		size_before[i + 1] = size_before[i] + size;
		if (size_before[i + 1] > MAX_D_EXPANSION)
			return true;
	}
	return false;
}

/* The length of "shop.price(int) const" without the last parameter list and what follows it. */
static size_t length_without_parameters(const char *name)
{
	const char *at = strrchr(name, ')');

	if (!at || strchr(at, '.'))
		return strlen(name);
	for (int depth = 0; at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at - name;
	}
	return strlen(name);
}

static void demangle_d(struct job *job)
{
	AUTO_FREE char *name = may_expand_too_far(job->mangled) ? NULL : dlang_demangle(job->mangled, 0);

	if (name && strlen(name) <= MAX_DEMANGLED)
		buffer_append(&job->text, name,
			      job->options & DMGL_PARAMS ? strlen(name) : length_without_parameters(name));
}

static bool is_d(const char *symbol)
{
	return symbol[0] == '_' && symbol[1] == 'D' &&
	       (isdigit((unsigned char)symbol[2]) || !strcmp(symbol, "_Dmain"));
}

bool is_mangled(const char *symbol)
{
	return symbol[0] == '_' &&
	       (symbol[1] == 'Z' || symbol[1] == 'R' || is_d(symbol) || !strncmp(symbol, "_GLOBAL_", 8));
}

static void run_job(void *context)
{
	struct job *job = context;

	if (is_d(job->mangled)) {
		demangle_d(job);
		return;
	}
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

static const char *demangle_function(struct demangler *demangler, const char *symbol)
{
	size_t len = length_without_suffixes(symbol);
	/* The D demangler backtracks, so even a short name can take long. */
	bool is_harmless = len <= MAX_HARMLESS && !is_d(symbol);

	if (!is_mangled(symbol) || len > MAX_MANGLED || (demangler->has_given_up && !is_harmless))
		return keep(demangler, symbol, len);
	struct job *job = NEW(struct job);

	job->mangled = xstrndup(symbol, len);
	job->options = DMGL_ANSI | (demangler->keeps_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0);
	if (is_harmless) {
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

/*
 * Where the suffix begins that names a parallel region which the compiler moved out of a function, or NULL.
 */
static const char *find_region(const char *symbol)
{
	static const char *const suffixes[] = { "._omp_fn.", "._omp_cpyfn.", "._loopfn.", ".omp_outlined",
						".omp." };

	for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));)
		for (size_t i = 0; i < ARRAY_LEN(suffixes); i++)
			if (!strncmp(dot, suffixes[i], strlen(suffixes[i])))
				return dot;
	return NULL;
}

const char *demangle(struct demangler *demangler, const char *symbol)
{
	const char *region = find_region(symbol);

	if (!region)
		return demangle_function(demangler, symbol);

	AUTO_FREE char *function = xstrndup(symbol, region - symbol);
	AUTO_FREE char *name = xasprintf("%s%.*s", demangle_function(demangler, function),
					 (int)length_without_suffixes(region), region);

	return keep(demangler, name, strlen(name));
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
	/*
	 * Each path of Rust's newer scheme has a crate in it. A C name such as _RAND_bytes does not start so.
	 */
	if (!strncmp(symbol, "_R", 2) && symbol[2] && strchr("NIMXY", symbol[2]) && strstr(symbol, "Cs"))
		return "rust";
	return is_d(symbol) ? "d" : NULL;
}
