/* Any bytes as a Perl's file, as the text of a sub, and as damage to a Perl's contexts and values. */
#include <assert.h>

#include "runtimes/perl/code.h"
#include "runtimes/perl/file.h"
#include "runtimes/perl/walk.h"
#include "tests/fuzz/image.h"

extern const struct runtime perl_runtime;

static uint64_t new_key(struct image *image, const char *text)
{
	uint64_t key = image_allocate(image, 32);

	image_put(image, key + PERL_HEK_LEN, strlen(text));
	image_put_text(image, key + PERL_HEK_KEY, text);
	return key;
}

static uint64_t new_path(struct image *image, const char *text)
{
	return new_key(image, text) + PERL_HEK_KEY;
}

static uint64_t new_value(struct image *image, uint32_t flags, uint64_t body)
{
	uint64_t head = image_allocate(image, sizeof(struct perl_head));

	image_put(image, head, body);
	image_put(image, head + PERL_SV_FLAGS, flags);
	return head;
}

static uint64_t new_cop(struct image *image, const char *path)
{
	uint64_t cop = image_allocate(image, PERL_COP_FILE + 8);

	image_put(image, cop + PERL_COP_LINE, 7);
	image_put(image, cop + PERL_COP_FILE, new_path(image, path));
	return cop;
}

static uint64_t new_closure(struct image *image)
{
	uint64_t package = image_allocate(image, PERL_HV_AUX + 32);
	uint64_t glob = image_allocate(image, PERL_GV_STASH + 8);
	uint64_t sub = image_allocate(image, PERL_CV_FLAGS + 4);

	image_put(image, package + PERL_HV_AUX,
		  new_key(image, "Gr\xf6\xdf"
				 "e"));
	image_put(image, glob + PERL_GV_NAME, new_key(image, "__ANON__"));
	image_put(image, glob + PERL_GV_STASH, new_value(image, PERL_SVT_PVHV | PERL_SVF_OOK, package));
	image_put(image, sub + PERL_CV_GV, new_value(image, PERL_SVT_PVGV, glob));
	image_put(image, sub + PERL_CV_FILE, new_path(image, "/lib/A.pm"));
	image_put(image, sub + PERL_CV_START, new_cop(image, "/lib/A.pm"));
	image_put(image, sub + PERL_CV_FLAGS, PERL_CVF_ANON);
	return new_value(image, PERL_SVT_PVCV, sub);
}

/* `field` of the last context gets `value`. Any other context is the program's block. */
static uint64_t new_stackinfo(struct image *image, uint64_t outer, uint8_t type, size_t field, uint64_t value)
{
	uint64_t index = !outer;
	uint64_t stackinfo = image_allocate(image, PERL_STACKINFO_CXSUBIX + 8);
	uint64_t contexts = image_allocate(image, PERL_CONTEXT_SIZE);
	uint64_t last = outer ? contexts : image_allocate(image, PERL_CONTEXT_SIZE);

	image_put(image, contexts, outer ? 0 : PERL_CXT_BLOCK);
	image_put(image, last, type);
	image_put(image, last + field, value);
	image_put(image, last + PERL_CONTEXT_OLDCOP, new_cop(image, outer ? "/lib/A.pm" : "a.pl"));
	image_put(image, stackinfo + PERL_STACKINFO_CXSTACK, contexts);
	image_put(image, stackinfo + PERL_STACKINFO_PREV, outer);
	image_put(image, stackinfo + PERL_STACKINFO_CXIX, index);
	image_put(image, stackinfo + PERL_STACKINFO_CXSUBIX, index);
	return stackinfo;
}

/* A program loads a file, whose sort calls a closure. Returns the thread pointer. */
static uint64_t add_interpreter(struct image *image, struct perl_file *file)
{
	uint64_t interpreter = image_allocate(image, PERL_INTERPRETER_CURSTACKINFO + 8);
	uint64_t name = new_value(image, 0, 0);
	uint64_t outer = new_stackinfo(image, 0, PERL_CXT_EVAL, PERL_CONTEXT_OLD_NAMESV, name);

	image_put(image, name + PERL_SV_VALUE, new_path(image, "A.pm"));
	image_put(image, interpreter + PERL_INTERPRETER_CURCOP, new_cop(image, "/lib/A.pm"));
	image_put(image, interpreter + PERL_INTERPRETER_CURSTACKINFO,
		  new_stackinfo(image, outer, PERL_CXT_SUB | PERL_CXP_MULTICALL, PERL_CONTEXT_CV,
				new_closure(image)));
	*file = (struct perl_file){ .facts = { PERL_INTERPRETER_OP, PERL_INTERPRETER_CURCOP,
					       PERL_INTERPRETER_CURSTACKINFO, image_word(image, 0),
					       .has_aux_in_body = true },
				    .has_tls = true,
				    .interpreter.addend = -8 };
	return image_word(image, interpreter) + 8;
}

static void add_name(struct buffer *names, enum perl_code_kind kind, const void *bytes, size_t size)
{
	struct runtime_code code;

	if (!perl_parse_code(kind, bytes, size, &code))
		return;
	assert(code.name[0]);
	buffer_printf(names, "%s %s;", code.name, code.file ?: "");
	free_names(&code, &(runtime_call_list){ 0 });
}

static void walk(struct image *image, struct perl_file *perl, uint64_t thread_pointer, bool is_damaged)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct target_memory memory = { .host = &image->host };
	struct runtime_file file = { .facts = perl };
	struct runtime_instance instance = { .file = &file };
	CLEANUP(buffer_free) struct buffer names = { 0 };
	unsigned int count = 0;

	perl_runtime.attach(&instance);
	perl_runtime.prepare(&instance, &memory, NULL);
	host->memory = &memory;
	host->runtime.description = instance.description;
	host->runtime.thread_pointer = thread_pointer;
	perl_add_frames(host);
	for (struct cursor sent = cursor_over(host->attachments.data, host->attachments.len);
	     cursor_left(&sent); count++) {
		const struct attachment_record *header = (const void *)cursor_take(&sent, sizeof(*header));
		const enum perl_code_kind kinds[] = { PERL_CODE_SUB, PERL_CODE_REQUIRED, PERL_CODE_MAIN };

		add_name(&names, kinds[count % ARRAY_LEN(kinds)], cursor_take(&sent, header->size),
			 header->size);
	}
	assert(is_damaged ||
	       !strcmp(buffer_text(&names), "Größe::__ANON__[A.pm:7] /lib/A.pm;A.pm /lib/A.pm;<main> a.pl;"));
	buffer_free(&host->attachments);
	target_memory_free(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct image image = EMPTY_IMAGE;
	struct perl_file file;
	uint64_t thread_pointer = add_interpreter(&image, &file);
	CLEANUP(buffer_free) struct buffer names = { 0 };

	recognise_bytes(&perl_runtime, bytes, size);
	add_name(&names, size % PERL_CODE_EVAL, bytes, MIN(size, sizeof(struct perl_code)));
	image_damage(&image, bytes, size);
	walk(&image, &file, thread_pointer, size >= 4);
	return 0;
}
