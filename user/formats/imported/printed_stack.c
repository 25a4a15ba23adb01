#include "formats/imported/printed_stack.h"

#include "base/text.h"
#include "io/input_lines.h"

#define KERNEL_ADDRESSES 0xff00000000000000ULL /* and above, with five levels of page tables too */
#define MAX_ADDRESS_DIGITS 16
#define UNKNOWN "[unknown]"

bool starts_with_address(const char *text)
{
	size_t digits = strspn(text, HEX_DIGITS);

	return digits && digits <= MAX_ADDRESS_DIGITS && (!text[digits] || strchr(BLANKS, text[digits]));
}

/* Where "+0x1f" or "+31" starts at the end of the first `len` bytes; or `len`. */
static size_t offset_start(const char *text, size_t len)
{
	const char *plus = memrchr(text, '+', len);

	if (!plus || plus == text)
		return len;

	bool is_hex = text_starts_with(plus, "+0x");
	const char *digits = plus + (is_hex ? 3 : 1);
	size_t count = strspn(digits, is_hex ? HEX_DIGITS : DIGITS);

	return count && digits + count == text + len ? (size_t)(plus - text) : len;
}

/* By its looks alone. `text` has the closing parenthesis. */
static bool is_module(const char *text)
{
	return strchr("/[", *text) || !strcmp(text, "inlined)") || text_starts_with(text, "bpf_") ||
	       text_starts_with(text, "anon_inode:");
}

/* Cuts "(MODULE)" off the end of `text`, and returns the module or NULL. Both may hold parentheses too. */
static char *cut_module(char *text)
{
	size_t len = strlen(text), at = len, depth = 0;

	if (!len || text[len - 1] != ')')
		return NULL;
	do {
		at--;
		depth += (text[at] == ')') - (text[at] == '(');
	} while (at && depth);

	size_t name_len = input_trimmed_len(text, at);
	char *module = text + at + 1;
	bool is_after_unknown = name_len == strlen(UNKNOWN) && text_starts_with(text, UNKNOWN);

	if (depth || (at && name_len == at) ||
	    !(is_module(module) || is_after_unknown || offset_start(text, name_len) < name_len))
		return NULL;
	text[name_len] = text[len - 1] = '\0';
	return module;
}

static enum code_kind kind_of_module(const char *name)
{
	if (text_starts_with(name, "[kernel.") || text_starts_with(name, "vmlinux") || strstr(name, ".ko.") ||
	    text_ends_with(name, ".ko"))
		return KIND_KERNEL;
	if ((text_starts_with(name, "perf-") && text_ends_with(name, ".map")) ||
	    text_starts_with(name, "jitted-"))
		return KIND_JIT;
	return KIND_NATIVE;
}

static void set_module(struct profile *profile, struct profile_function *function, const char *path)
{
	const char *name = basename(path);

	function->kind = kind_of_module(name);
	/* The names of a JIT's files hold a pid, and would keep equal functions of two runs apart. */
	if (function->kind != KIND_JIT && strcmp(path, UNKNOWN) != 0)
		function->module = profile_module(
			profile, (struct profile_module){ .name = profile_string(profile, name),
							  .path = profile_string(profile, path) });
}

/* Frames without a name are summed by module, because nothing says which of them are in one function. */
static void set_stand_in(struct profile *profile, struct profile_function *function)
{
	const char *module = profile_text(profile, profile->modules.items[function->module].name);
	AUTO_FREE char *name =
		xasprintf(*module == '[' ? "%s" : "[%s]", *module                      ? module
							  : function->kind == KIND_JIT ? "jit"
										       : "unknown");

	function->name = profile_string(profile, name);
	function->flags = FUNCTION_UNNAMED;
}

static struct error *add_frame(printed_stack *stack, struct profile *profile, uint64_t address, char *text)
{
	const char *module = cut_module(text);
	struct printed_frame frame = { .address = address,
				       .is_inlined = module && !strcmp(module, "inlined"),
				       .names_module = module };
	bool is_address = text_starts_with(text, "0x") && starts_with_address(text + 2);

	text[offset_start(text, strlen(text))] = '\0';
	if (module && !frame.is_inlined)
		set_module(profile, &frame.function, module);
	if ((is_address ? strtoull(text, NULL, 16) : address) >= KERNEL_ADDRESSES)
		frame.function.kind = KIND_KERNEL;
	if (is_address || !*text || !strcmp(text, UNKNOWN))
		set_stand_in(profile, &frame.function);
	else
		frame.function.name = profile_string(profile, text);
	VEC_PUSH(stack, frame);
	return input_check_depth(stack->len);
}

struct error *printed_stack_add(printed_stack *stack, struct profile *profile, char *text)
{
	return add_frame(stack, profile, 0, text);
}

struct error *printed_stack_add_addressed(printed_stack *stack, struct profile *profile, char *text)
{
	uint64_t address = strtoull(text, &text, 16);

	return add_frame(stack, profile, address, text + strspn(text, BLANKS));
}

static bool is_kernel_entry(const char *name)
{
	static const char *const prefixes[] = {
		"entry_SYSCALL_",
		"entry_SYSENTER_",
		"asm_exc_",
		"asm_sysvec_",
		"asm_common_interrupt",
		"ret_from_fork",
		"common_startup_64",
		"secondary_startup_64",
		"el0t_64_",
		"el0_sync",
		"el0_irq",
		"__primary_switched",
		"__secondary_switched",
	};

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (*name == *prefixes[i] && text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

bool printed_stack_find_kernel(printed_stack *stack, const struct profile *profile, size_t first)
{
	size_t end = stack->len;

	while (end > first && stack->items[end - 1].function.kind != KIND_KERNEL &&
	       !is_kernel_entry(profile_text(profile, stack->items[end - 1].function.name)))
		end--;
	for (size_t i = first; i < end; i++)
		stack->items[i].function.kind = KIND_KERNEL;
	return end > first;
}

/* perf also calls a frame inlined if only its name in the debug information differs from its symbol's. */
stack_id printed_stack_take(printed_stack *stack, struct profile *profile, stack_id parent)
{
	const struct printed_frame *caller = NULL;
	uint32_t depth = 0;

	for (; stack->len; stack->len--) {
		struct printed_frame *frame = &VEC_LAST(stack);

		depth = frame->is_inlined && caller && caller->address == frame->address ? depth + 1 : 0;
		if (depth) {
			frame->function.module = caller->function.module;
			frame->function.kind = caller->function.kind;
		}
		parent = profile_stack(
			profile, parent,
			profile_frame(profile, (struct profile_frame){
						       .address = NO_ADDRESS,
						       .function = profile_function(profile, frame->function),
						       .line = frame->line,
						       .inline_depth = depth }));
		caller = frame;
	}
	return parent;
}
