#include "symbols/jit/file.h"

#include <errno.h>

#include "base/deadline.h"
#include "base/root_path.h"
#include "symbols/jit/perf_map.h"

#define PIECE_BYTES (256u << 10)
#define MAX_BYTES_PER_REFRESH (1ULL << 30)
#define HASHED_END_BYTES 4096
#define RETRY_AFTER_STALL_NS (20 * NS_PER_SECOND)
/* Memory for each byte of a file, and how much of a file is read whatever the budget says. */
#define MEMORY_PER_BYTE 3
#define UNBUDGETED_BYTES (1u << 20)

static bool has_stalled(const struct jit_source *source)
{
	return source->stalled_ns && monotonic_ns() - source->stalled_ns < RETRY_AFTER_STALL_NS;
}

/* Returns `result`, which may be a negative errno. */
static int64_t note_stall(struct jit_source *source, int64_t result)
{
	if (result == -ETIMEDOUT)
		source->stalled_ns = monotonic_ns();
	return result;
}

/*
 * When a container ends, its mounts are removed, and its root no longer leads to its /tmp. The JVM writes its
 * map only as it exits, so the folder is kept open from the start.
 */
void jit_file_start(struct jit_file *file, struct jit_source *source, const char *path)
{
	AUTO_FREE char *folder = xstrndup(path, strrchr(path, '/') + 1 - path);

	file->path = xstrdup(path);
	file->fd = file->folder_fd = -1;
	if (!has_stalled(source))
		file->folder_fd = (int)note_stall(source, root_path_open_folder(source->root_fd, folder));
}

void jit_file_close(struct jit_file *file)
{
	if (!file->path)
		return;
	deadline_close(&file->fd);
	close_indirect(&file->folder_fd);
	free(TAKE(file->path));
}

void jit_file_free(struct jit_file *file)
{
	jit_file_close(file);
	jit_codes_free(&file->codes);
	jitdump_free(&file->dump);
}

static bool examine(struct jit_source *source, int fd, struct stat *status)
{
	return fd >= 0 && !has_stalled(source) && !note_stall(source, -deadline_fstat(fd, status));
}

/* Opens the file that has the name now. One that was deleted is still read, until another takes its name. */
static bool open_current(struct jit_file *file, struct jit_source *source, struct stat *status)
{
	int fd = (int)note_stall(source, root_path_open(file->folder_fd, strrchr(file->path, '/')));

	if (fd < 0 && !has_stalled(source))
		fd = (int)note_stall(source, root_path_open(source->root_fd, file->path));

	bool exists = examine(source, fd, status);
	bool is_foreign = exists && status->st_uid && status->st_uid != source->writer.owner;

	source->saw_foreign_file |= is_foreign;
	if (!exists || is_foreign) {
		deadline_close(&fd);
		return examine(source, file->fd, status);
	}
	deadline_close(&file->fd);
	file->fd = fd;
	return true;
}

static size_t read_at(const struct jit_file *file, struct jit_source *source, void *bytes, size_t size,
		      uint64_t offset)
{
	int64_t got =
		has_stalled(source) ? 0 : note_stall(source, deadline_pread(file->fd, bytes, size, offset));

	return MAX(got, 0);
}

static uint64_t hash_ends(const struct jit_file *file, struct jit_source *source)
{
	uint8_t bytes[HASHED_END_BYTES];
	size_t size = MIN(file->offset, sizeof(bytes));

	if (!size)
		return 0;

	uint64_t hash = hash_bytes(bytes, read_at(file, source, bytes, size, 0), 0);

	return hash_bytes(bytes, read_at(file, source, bytes, size, file->offset - size), hash);
}

/* The JVM writes its map anew each time that it is asked to, and so does the next program with this pid. */
static bool was_written_anew(const struct jit_file *file, struct jit_source *source,
			     const struct stat *status)
{
	bool was_written = timespec_to_ns(status->st_mtim) != timespec_to_ns(file->status.st_mtim);

	if (!file->offset)
		return false;
	return status->st_ino != file->status.st_ino ||
	       (!file->is_dump && was_written && status->st_size <= file->status.st_size) ||
	       hash_ends(file, source) != file->ends_hash;
}

static void start_again(struct jit_file *file)
{
	/* The new content may describe any moment since the old was written. */
	file->complete_ns = file->codes.all.len ? write_time_of(&file->status).earliest_ns : 0;
	jit_codes_withdraw(&file->codes, file->seen_ns);
	jitdump_restart(&file->dump);
	file->offset = file->ends_hash = 0;
	file->is_in_long_line = false;
}

/* A line that fills a whole piece is skipped. */
static uint64_t parse_map(struct jit_file *file, struct cursor piece)
{
	const uint8_t *line_end = memchr(piece.at, '\n', cursor_left(&piece));

	if (line_end && !file->is_in_long_line)
		return perf_map_parse(&file->codes, piece);
	if (!line_end && !file->is_in_long_line && cursor_left(&piece) < PIECE_BYTES)
		return 0;
	file->is_in_long_line = !line_end;
	return line_end ? (size_t)(line_end + 1 - piece.at) : cursor_left(&piece);
}

static void read_pieces(struct jit_file *file, struct jit_source *source, uint64_t file_size)
{
	AUTO_FREE uint8_t *bytes = xmalloc(PIECE_BYTES);
	uint64_t read_in_all = 0, used = 1;

	while (used && file->offset < file_size && read_in_all < MAX_BYTES_PER_REFRESH &&
	       !file->codes.is_full) {
		uint64_t left = file_size - file->offset;
		size_t size = read_at(file, source, bytes, MIN(left, PIECE_BYTES), file->offset);
		struct cursor piece = cursor_over(bytes, size);

		if (file->offset > UNBUDGETED_BYTES &&
		    !memory_budget_claim(source->memory, MEMORY_SYMBOLS, MEMORY_PER_BYTE * size)) {
			source->lacks_memory = true;
			jit_codes_free(&file->codes);
			file->codes.is_full = true;
			return;
		}
		used = file->is_dump ? jitdump_parse(&file->dump, &file->codes, piece, left)
				     : parse_map(file, piece);
		file->offset += used;
		read_in_all += size;
	}
}

/* Dates the new entries by the file's time after the read, which covers every byte that was read. */
static void read_new_entries(struct jit_file *file, struct jit_source *source, const struct stat *status)
{
	size_t known = file->codes.all.len;
	struct stat after;

	read_pieces(file, source, status->st_size);

	uint64_t written_ns =
		examine(source, file->fd, &after) ? write_time_of(&after).latest_ns : monotonic_ns();

	for (size_t i = known; i < file->codes.all.len; i++) {
		struct jit_code *code = &file->codes.all.items[i];

		code->written_ns = written_ns;
		code->is_timed = code->from_ns != 0;
		code->from_ns = code->from_ns ?: file->complete_ns;
	}
}

bool jit_file_refresh(struct jit_file *file, struct jit_source *source)
{
	uint64_t now_ns = monotonic_ns();
	size_t known = file->codes.all.len;
	struct stat status;

	if (!file->path || has_stalled(source) || !open_current(file, source, &status))
		return false;

	bool is_anew = was_written_anew(file, source, &status);
	uint64_t offset = file->offset;

	if (has_stalled(source))
		return false;
	if (is_anew)
		start_again(file);
	if (!file->is_inherited && !file->codes.all.len && jit_writer_came_after(&source->writer, &status)) {
		/* If the program appends to it, only that part is its own. */
		source->saw_stale_file = true;
		file->offset = status.st_size;
	} else if ((uint64_t)status.st_size > file->offset) {
		read_new_entries(file, source, &status);
	}
	if (is_anew || file->offset != offset)
		file->ends_hash = hash_ends(file, source);
	file->status = status;
	file->seen_ns = now_ns;
	/* A file that ends inside an entry has a writer with a buffer, which may hold more. */
	if (file->codes.all.len && file->offset && file->offset == (uint64_t)status.st_size)
		file->complete_ns = now_ns;
	return is_anew || file->codes.all.len > known;
}
