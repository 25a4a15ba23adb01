#include "symbols/jit/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "base/root_path.h"
#include "symbols/jit/jitdump.h"
#include "symbols/jit/name.h"
#include "symbols/jit/perf_map.h"

#define JIT_FILE_READ_BYTES (256u << 10)
#define MAX_BYTES_PER_REFRESH (1ULL << 30)
#define TAIL_SIZE 64

/* File times are coarse, and the system clock may be adjusted. */
#define CLOCK_SLACK_NS (2 * NS_PER_SECOND)

struct jit_file {
	char *path;
	int folder_fd;
	int fd;
	uint64_t offset;    /* of what has not been parsed */
	uint64_t tail_hash; /* of the bytes just before it */
	bool is_in_long_line;
	struct jit_codes codes;
};

struct jit_symbols {
	int root_fd;
	uid_t owner;
	uint64_t start_ns;
	struct jit_file map;
	struct jit_file dump;
	struct jitdump dump_state;
	struct interner strings;
	bool has_stalled;
	bool saw_foreign_file;
	bool saw_stale_file;
};

/*
 * When a container ends, its mounts are removed, and its root no longer leads to its /tmp. The JVM writes its
 * map only as it exits, so the folder is kept open from the start.
 */
static void place_file(struct jit_symbols *symbols, struct jit_file *file, const char *path)
{
	AUTO_FREE char *folder = xstrndup(path, strrchr(path, '/') + 1 - path);

	file->path = xstrdup(path);
	file->folder_fd = symbols->has_stalled ? -1 : root_path_open_folder(symbols->root_fd, folder);
	symbols->has_stalled |= file->folder_fd == -ETIMEDOUT;
}

struct jit_symbols *jit_symbols_new(int root_fd, pid_t inner_pid, uid_t owner, uint64_t start_ns)
{
	struct jit_symbols *symbols = NEW(struct jit_symbols);
	AUTO_FREE char *map_path = xasprintf("/tmp/perf-%d.map", inner_pid);

	symbols->root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	symbols->owner = owner;
	symbols->start_ns = start_ns;
	symbols->map.fd = symbols->dump.fd = symbols->dump.folder_fd = -1;
	place_file(symbols, &symbols->map, map_path);
	return symbols;
}

static void close_files(struct jit_symbols *symbols)
{
	deadline_close(&symbols->map.fd);
	deadline_close(&symbols->dump.fd);
	close_indirect(&symbols->map.folder_fd);
	close_indirect(&symbols->dump.folder_fd);
	close_indirect(&symbols->root_fd);
}

void jit_symbols_free(struct jit_symbols *symbols)
{
	if (!symbols)
		return;
	close_files(symbols);
	jit_codes_free(&symbols->map.codes);
	jit_codes_free(&symbols->dump.codes);
	jitdump_free(&symbols->dump_state);
	interner_free(&symbols->strings);
	free(symbols->map.path);
	free(symbols->dump.path);
	free(symbols);
}

bool jit_is_dump_path(const char *path)
{
	const char *name = strrchr(path, '/');

	if (!name || strncmp(name, "/jit-", 5) != 0)
		return false;
	size_t digits = strspn(name + 5, "0123456789");

	return digits && !strcmp(name + 5 + digits, ".dump");
}

void jit_symbols_set_dump(struct jit_symbols *symbols, const char *path)
{
	if (!symbols->dump.path && *path == '/')
		place_file(symbols, &symbols->dump, path);
}

static bool is_believable(struct jit_symbols *symbols, const struct stat *status)
{
	uint64_t now_ns = clock_ns(CLOCK_REALTIME), written_ns = timespec_to_ns(status->st_mtim);
	uint64_t lifetime_ns = clock_ns(CLOCK_BOOTTIME) - symbols->start_ns;
	bool is_foreign = status->st_uid && status->st_uid != symbols->owner;
	bool is_stale = symbols->start_ns && written_ns < now_ns &&
			now_ns - written_ns > lifetime_ns + CLOCK_SLACK_NS;

	symbols->saw_foreign_file |= is_foreign;
	symbols->saw_stale_file |= is_stale;
	return !is_foreign && !is_stale;
}

static bool examine(struct jit_symbols *symbols, int fd, struct stat *status)
{
	int failure = fd < 0 ? EBADF : deadline_fstat(fd, status);

	symbols->has_stalled |= failure == ETIMEDOUT;
	return !failure;
}

/* A file that was deleted is still read, until another takes its name. */
static bool open_if_needed(struct jit_symbols *symbols, struct jit_file *file, uint64_t *size)
{
	struct stat status = { 0 }, newer;

	if (!examine(symbols, file->fd, &status) || !status.st_nlink) {
		int fd = root_path_open(file->folder_fd, strrchr(file->path, '/'));

		if (fd < 0 && fd != -ETIMEDOUT)
			fd = root_path_open(symbols->root_fd, file->path);
		symbols->has_stalled |= fd == -ETIMEDOUT;
		if (examine(symbols, fd, &newer) && is_believable(symbols, &newer)) {
			deadline_close(&file->fd);
			file->fd = take_fd(&fd);
			status = newer;
		}
		deadline_close(&fd);
	}
	*size = status.st_size;
	return file->fd >= 0 && !symbols->has_stalled;
}

static size_t read_at(struct jit_symbols *symbols, const struct jit_file *file, void *bytes, size_t size,
		      uint64_t offset)
{
	ssize_t got = symbols->has_stalled ? 0 : deadline_pread(file->fd, bytes, size, offset);

	symbols->has_stalled |= got == -ETIMEDOUT;
	return MAX(got, 0);
}

static uint64_t hash_tail(struct jit_symbols *symbols, const struct jit_file *file)
{
	uint8_t tail[TAIL_SIZE];
	size_t size = MIN(file->offset, sizeof(tail));

	return size ? hash_bytes(tail, read_at(symbols, file, tail, size, file->offset - size), 0) : 0;
}

/* A line that fills a whole piece is skipped. */
static uint64_t parse_map(struct jit_file *file, struct cursor piece)
{
	const uint8_t *line_end = memchr(piece.at, '\n', cursor_left(&piece));

	if (line_end && !file->is_in_long_line)
		return perf_map_parse(&file->codes, piece);
	if (!line_end && !file->is_in_long_line && cursor_left(&piece) < JIT_FILE_READ_BYTES)
		return 0;
	file->is_in_long_line = !line_end;
	return line_end ? (size_t)(line_end + 1 - piece.at) : cursor_left(&piece);
}

static void read_news(struct jit_symbols *symbols, struct jit_file *file, uint64_t file_size)
{
	AUTO_FREE uint8_t *bytes = xmalloc(JIT_FILE_READ_BYTES);
	uint64_t read_in_all = 0, used = 1;

	while (used && file->offset < file_size && read_in_all < MAX_BYTES_PER_REFRESH &&
	       !file->codes.is_full) {
		uint64_t left = file_size - file->offset;
		size_t size = read_at(symbols, file, bytes, MIN(left, JIT_FILE_READ_BYTES), file->offset);
		struct cursor piece = cursor_over(bytes, size);

		used = file == &symbols->map ? parse_map(file, piece)
					     : jitdump_parse(&symbols->dump_state, &file->codes, piece, left);
		file->offset += used;
		read_in_all += size;
	}
	file->tail_hash = hash_tail(symbols, file);
}

static bool refresh_file(struct jit_symbols *symbols, struct jit_file *file)
{
	size_t known = file->codes.all.len;
	uint64_t size;

	if (!file->path || symbols->root_fd < 0 || symbols->has_stalled ||
	    !open_if_needed(symbols, file, &size))
		return false;
	/* The JVM writes its map anew each time that it is asked to. */
	if (file == &symbols->map && hash_tail(symbols, file) != file->tail_hash) {
		file->offset = file->tail_hash = 0;
		file->is_in_long_line = false;
	}
	if (size > file->offset)
		read_news(symbols, file, size);
	return file->codes.all.len > known;
}

bool jit_symbols_refresh(struct jit_symbols *symbols)
{
	bool has_news = refresh_file(symbols, &symbols->dump);

	return refresh_file(symbols, &symbols->map) || has_news;
}

void jit_symbols_release(struct jit_symbols *symbols)
{
	jit_symbols_refresh(symbols);
	close_files(symbols);
}

static struct jit_symbol describe(struct jit_symbols *symbols, const struct jit_codes *codes,
				  const struct jit_code *code, uint64_t runtime_addr)
{
	const struct jit_line *line = jit_codes_line(codes, code, runtime_addr - code->runtime_addr);
	const char *raw = interner_text(&codes->strings, code->name);
	struct jit_symbol symbol = { .runtime_addr = code->runtime_addr };

	jit_name_tidy(raw, &symbols->strings, &symbol);
	if (line && line->line) {
		const char *file = interner_text(&codes->strings, line->file);

		symbol.frame.line = line->line;
		symbol.frame.file = *file ? file : symbol.frame.file;
	}
	return symbol;
}

enum finding {
	NOTHING,
	FOUND,
	AMBIGUOUS
};

static enum finding find(struct jit_symbols *symbols, const struct jit_codes *codes, uint64_t runtime_addr,
			 uint64_t from_ns, uint64_t to_ns, struct jit_symbol *symbol)
{
	enum finding finding = NOTHING;
	const struct jit_code *code;
	uint32_t position = 0;

	while (!codes->is_full && (code = jit_codes_next(codes, runtime_addr, &position))) {
		if (code->from_ns <= to_ns && code->until_ns > from_ns) {
			struct jit_symbol older = describe(symbols, codes, code, runtime_addr);

			if (finding == FOUND && strcmp(older.frame.name, symbol->frame.name) != 0)
				return AMBIGUOUS;
			if (finding == NOTHING)
				*symbol = older;
			finding = FOUND;
		}
		if (code->from_ns <= from_ns)
			break;
	}
	return finding;
}

bool jit_symbols_lookup(struct jit_symbols *symbols, uint64_t runtime_addr, uint64_t from_ns, uint64_t to_ns,
			struct jit_symbol *symbol)
{
	enum finding finding = find(symbols, &symbols->dump.codes, runtime_addr, from_ns, to_ns, symbol);

	if (finding == NOTHING)
		finding = find(symbols, &symbols->map.codes, runtime_addr, from_ns, to_ns, symbol);
	return finding == FOUND;
}

static const char *fix_for(const char *program)
{
	if (!strncmp(program, "node", 4))
		return "start it with --perf-basic-prof --interpreted-frames-native-stack";
	if (!strcmp(program, "java"))
		return "start it with -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap before the recording ends (or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)";
	if (!strcmp(program, "dotnet"))
		return "start it with DOTNET_PerfMapEnabled=1";
	return "have its runtime write /tmp/perf-PID.map or a jitdump";
}

struct symbol_note jit_symbols_note(const struct jit_symbols *symbols, const char *program)
{
	struct symbol_note note = { "runs generated code that its perf map does not list", fix_for(program),
				    true };

	if (symbols->has_stalled)
		return (struct symbol_note){ "has its perf map on a mount that does not answer",
					     "check its network and FUSE mounts", true };
	if (symbols->map.codes.is_full || symbols->dump.codes.is_full)
		return (struct symbol_note){ "has a perf map or jitdump that is too large to read",
					     "restart it, so that it writes a new file", true };
	if (symbols->map.codes.all.len || symbols->dump.codes.all.len)
		return note;
	if (symbols->saw_foreign_file)
		return (struct symbol_note){ "has a perf map that belongs to another user",
					     "remove the file, or give it to the user who runs the program",
					     true };
	note.problem = symbols->saw_stale_file
			       ? "runs generated code, and its perf map is an earlier process's"
			       : "runs generated code without a perf map";
	return note;
}
