#include "reports/annotate/objdump.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_CODE_BYTES (4u << 20)
#define MAX_OUTPUT_BYTES (256u << 20)

struct machine {
	uint16_t number;
	const char *name;  /* for objdump -m */
	const char *cross; /* the objdump that knows it on any host */
};

static const struct machine *machine_of(const struct object *object)
{
	static const struct machine machines[] = {
		{ EM_X86_64, "i386:x86-64", "x86_64-linux-gnu-objdump" },
		{ EM_386, "i386", "x86_64-linux-gnu-objdump" },
		{ EM_AARCH64, "aarch64", "aarch64-linux-gnu-objdump" },
	};

	for (size_t i = 0; i < ARRAY_LEN(machines); i++)
		if (machines[i].number == object_facts(object)->machine)
			return &machines[i];
	return NULL;
}

static struct error *run(const struct machine *machine, uint64_t elf_addr, int code_fd, int output_fd)
{
	AUTO_FREE char *origin = xasprintf("--adjust-vma=0x%" PRIx64, elf_addr);
	const char *words[] = { "objdump",     "-Dzw", "--no-show-raw-insn", "-b", "binary", "-m",
				machine->name, origin, "/dev/stdin",         NULL };
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, code_fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	int failure = posix_spawnp(&pid, machine->cross, &actions, NULL, (char *const *)words, environ);

	if (failure)
		failure = posix_spawnp(&pid, words[0], &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return error_hint(error_errno(failure, "cannot run objdump, which --asm needs"),
				  "install binutils");
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	if (status)
		return error_hint(error_new("objdump cannot disassemble code for %s", machine->name),
				  "install GNU binutils for that architecture, which has %s", machine->cross);
	return NULL;
}

/* An instruction's line is "  ADDRESS:<tab>TEXT". */
static void parse(char *output, instruction_list *list)
{
	for (char *line; (line = strsep(&output, "\n"));) {
		char *end;
		uint64_t elf_addr = strtoull(line, &end, 16);

		if (end == line || !text_starts_with(end, ":\t"))
			continue;
		for (char *tab = end; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		VEC_PUSH(list, (struct instruction){ elf_addr, text_clean(end + 2) });
	}
}

struct error *objdump_disassemble(struct object *object, uint64_t elf_addr, size_t size,
				  instruction_list *list)
{
	const struct machine *machine = machine_of(object);

	if (!machine)
		return error_new("its code is neither for x86 nor for arm64");
	if (size > MAX_CODE_BYTES)
		return error_new("the function has more than %u MB of code", MAX_CODE_BYTES >> 20);

	AUTO_FREE uint8_t *code = xmalloc(size);
	AUTO_CLOSE int code_fd = memfd_create("code", MFD_CLOEXEC);
	AUTO_CLOSE int output_fd = memfd_create("instructions", MFD_CLOEXEC);
	CLEANUP(buffer_free) struct buffer output = { 0 };

	size = object_read(object, elf_addr, code, size);
	if (!size)
		return error_new("its file has no code at 0x%" PRIx64, elf_addr);
	if (code_fd < 0 || output_fd < 0 || write(code_fd, code, size) != (ssize_t)size)
		return error_errno(errno, "cannot pass the code to objdump");
	TRY(run(machine, elf_addr, code_fd, output_fd));

	int failure =
		lseek(output_fd, 0, SEEK_SET) ? errno : buffer_read_fd(&output, output_fd, MAX_OUTPUT_BYTES);

	if (failure)
		return error_errno(failure, "cannot read the output of objdump");
	parse(output.data, list);
	return list->len ? NULL : error_new("objdump printed no instructions");
}

void instructions_free(instruction_list *list)
{
	VEC_EACH(instruction, list)
		free(instruction->text);
	VEC_FREE(list);
}
