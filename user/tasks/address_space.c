#include "tasks/address_space.h"

#include "base/search.h"
#include "base/text.h"

/* .NET maps all its generated code from this, piece by piece, and again whenever a piece grows. */
#define DOTNET_CODE_PATH "/memfd:doublemapper"

static bool is_shared_memory(const char *path)
{
	return text_starts_with(path, "/dev/zero") || text_starts_with(path, "/anon_hugepage") ||
	       text_starts_with(path, "/SYSV");
}

bool mapping_path_is_anonymous(const char *path)
{
	if (path[0] == '[')
		return text_starts_with(path, "[anon") || text_starts_with(path, "[stack") ||
		       !strcmp(path, "[heap]");
	return !path[0] || !strcmp(path, "//anon") || is_shared_memory(path) ||
	       text_starts_with(path, DOTNET_CODE_PATH);
}

bool mapping_path_is_scratch(const char *path)
{
	return mapping_path_is_anonymous(path) || text_ends_with(path, DELETED_SUFFIX);
}

bool mapping_report_is_permanent(const struct mapping_report *report)
{
	static const char *const names[] = { "[vdso]", "libc.so", "libc-2.", "ld-linux", "ld-musl", "ld-2." };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (text_starts_with(basename(report->path), names[i]))
			return true;
	return report->is_program;
}

size_t mapped_path_len(const char *path)
{
	return strlen(path) - (text_ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}

static struct mapped_file *retain(struct mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

static void release(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	if (file->owner_data)
		file->detach(file->owner_data);
	free(file);
}

/* It holds one reference to its file. */
static struct mapping mapping_of(const struct mapping_report *report, uint64_t time_ns)
{
	struct mapping mapping = { .start = report->start,
				   .end = report->end,
				   .born_ns = time_ns,
				   .may_be_copied_text = report->may_be_copied_text,
				   .is_shared_memory = is_shared_memory(report->path) };
	size_t path_size = strlen(report->path) + 1;

	if (mapping_path_is_anonymous(report->path))
		return mapping;
	mapping.file = xmalloc(sizeof(*mapping.file) + path_size);
	*mapping.file = (struct mapped_file){
		.references = 1,
		.start = report->start,
		.end = report->end,
		.file_offset = report->file_offset,
		.inode = report->inode,
		.inode_generation = report->inode_generation,
		.mapped_ns = time_ns,
		.is_program = report->is_program,
		.is_permanent = mapping_report_is_permanent(report),
	};
	memcpy(mapping.file->path, report->path, path_size);
	return mapping;
}

/* The position of the first live mapping that ends after `runtime_addr`. */
static size_t first_ending_after(const struct address_space *space, uint64_t runtime_addr)
{
	return BINARY_SEARCH(at, 0, space->live.len, space->live.items[at].end <= runtime_addr);
}

/* Replaces `removed` live mappings from position `at` on with `added` others. */
static void splice(struct address_space *space, size_t at, size_t removed, const struct mapping *mappings,
		   size_t added)
{
	size_t after = space->live.len - at - removed;

	VEC_RESERVE(&space->live, at + added + after);
	memmove(space->live.items + at + added, space->live.items + at + removed, after * sizeof(*mappings));
	memcpy(space->live.items + at, mappings, added * sizeof(*mappings));
	space->live.len = at + added + after;
}

static struct mapping part_of(const struct mapping *whole, uint64_t start, uint64_t end)
{
	struct mapping part = *whole;

	part.start = MAX(start, whole->start);
	part.end = MIN(end, whole->end);
	retain(part.file);
	return part;
}

/* JIT compilers map and protect their memory page by page, and all of it is walked alike. */
static void absorb_anonymous(struct mapping *fresh, const struct mapping *old)
{
	fresh->start = MIN(fresh->start, old->start);
	fresh->end = MAX(fresh->end, old->end);
	fresh->born_ns = MIN(fresh->born_ns, old->born_ns);
	fresh->displaced_ns = MAX(fresh->displaced_ns, old->displaced_ns);
	fresh->may_be_copied_text |= old->may_be_copied_text;
}

static bool joins(const struct mapping *fresh, const struct mapping *old)
{
	return !fresh->file && !old->file && old->start <= fresh->end && fresh->start <= old->end;
}

void address_space_map(struct address_space *space, const struct mapping_report *report, uint64_t time_ns)
{
	if (report->start >= report->end)
		return;

	struct mapping fresh = mapping_of(report, time_ns);
	struct mapping parts[3];
	struct mapping above = { 0 };
	size_t count = 0;
	size_t first = first_ending_after(space, fresh.start);

	if (first && joins(&fresh, &space->live.items[first - 1]))
		first--;

	size_t next = first;

	for (; next < space->live.len; next++) {
		const struct mapping *old = &space->live.items[next];

		if (joins(&fresh, old)) {
			absorb_anonymous(&fresh, old);
			continue;
		}
		if (old->start >= fresh.end)
			break;
		if (old->start < fresh.start)
			parts[count++] = part_of(old, 0, fresh.start);
		if (old->end > fresh.end)
			above = part_of(old, fresh.end, UINT64_MAX);
		fresh.may_be_copied_text |= old->file && old->file->inode != report->inode &&
					    mapping_path_is_scratch(report->path);
		VEC_PUSH(&space->dead, part_of(old, fresh.start, fresh.end));
		VEC_LAST(&space->dead).died_ns = fresh.displaced_ns = time_ns;
		space->last_death_ns = MAX(space->last_death_ns, time_ns);
		release(old->file);
	}
	parts[count++] = fresh;
	if (above.end)
		parts[count++] = above;
	splice(space, first, next - first, parts, count);
}

static void fill_gaps(struct address_space *space, const struct mapping *mapping)
{
	for (uint64_t from = mapping->start; from < mapping->end;) {
		size_t at = first_ending_after(space, from);
		uint64_t gap_end = at < space->live.len ? space->live.items[at].start : UINT64_MAX;
		uint64_t resume = at < space->live.len ? space->live.items[at].end : UINT64_MAX;

		if (gap_end > from) {
			struct mapping part = part_of(mapping, from, gap_end);

			splice(space, at, 0, &part, 1);
		}
		from = resume;
	}
}

void address_space_fill(struct address_space *space, const struct mapping_report *report, uint64_t since_ns)
{
	struct mapping mapping = mapping_of(report, 0);

	mapping.born_ns = since_ns;
	fill_gaps(space, &mapping);
	release(mapping.file);
}

void address_space_fill_from(struct address_space *space, const struct address_space *parent,
			     uint64_t time_ns)
{
	VEC_EACH(mapping, &parent->live)
		if (mapping->born_ns <= time_ns)
			fill_gaps(space, mapping);
}

void address_space_settle_copy(struct address_space *space, uint64_t runtime_addr,
			       const struct mapping_report *original)
{
	size_t at = first_ending_after(space, runtime_addr);

	if (at == space->live.len || !space->live.items[at].may_be_copied_text)
		return;
	space->live.items[at].may_be_copied_text = false;

	struct mapping copy = space->live.items[at];

	if (!original || original->start >= copy.end || original->end <= copy.start)
		return;

	struct mapping text = mapping_of(original, 0);
	struct mapping parts[3];
	size_t count = 0;

	text.born_ns = copy.born_ns;
	if (copy.start < text.start)
		parts[count++] = part_of(&copy, 0, text.start);
	parts[count++] = part_of(&text, copy.start, copy.end);
	if (copy.end > text.end)
		parts[count++] = part_of(&copy, text.end, UINT64_MAX);
	splice(space, at, 1, parts, count);
	release(copy.file);
	release(text.file);
}

void address_space_join_anonymous(struct address_space *space)
{
	size_t kept = 0;

	VEC_EACH(mapping, &space->live) {
		if (kept && !mapping->file && !space->live.items[kept - 1].file)
			absorb_anonymous(&space->live.items[kept - 1], mapping);
		else
			space->live.items[kept++] = *mapping;
	}
	space->live.len = kept;
}

typedef bool mapping_test(const struct mapping *mapping);

/* Returns how many are left. */
static size_t drop_older(struct mapping *mappings, size_t count, uint64_t time_ns, mapping_test *is_spared)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (mappings[i].born_ns >= time_ns || (is_spared && is_spared(&mappings[i])))
			mappings[kept++] = mappings[i];
		else
			release(mappings[i].file);
	}
	return kept;
}

static void drop_all_older(struct address_space *space, uint64_t time_ns, mapping_test *is_spared)
{
	space->live.len = drop_older(space->live.items, space->live.len, time_ns, is_spared);
	space->dead.len = drop_older(space->dead.items, space->dead.len, time_ns, is_spared);
}

void address_space_distrust(struct address_space *space, uint64_t time_ns, bool keeps_permanent)
{
	drop_all_older(space, time_ns, keeps_permanent ? mapping_is_permanent : NULL);
	space->last_death_ns = MAX(space->last_death_ns, time_ns);
}

static bool is_likely_needed(const struct mapping *mapping)
{
	return mapping->file && (mapping->file->is_permanent || mapping->file->sampled_ns);
}

void address_space_drop_unsampled(struct address_space *space)
{
	drop_all_older(space, UINT64_MAX, is_likely_needed);
}

void address_space_fork(struct address_space *space, const struct address_space *parent)
{
	space->last_death_ns = parent->last_death_ns;
	VEC_RESERVE(&space->live, parent->live.len);
	VEC_EACH(mapping, &parent->live)
		VEC_PUSH(&space->live, part_of(mapping, 0, UINT64_MAX));
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr,
					 uint64_t time_ns)
{
	const struct mapping *found = NULL;

	/* The first to die after that moment is the one that was there. */
	for (size_t i = time_ns < space->last_death_ns ? space->dead.len : 0; i > 0; i--) {
		const struct mapping *dead = &space->dead.items[i - 1];

		if (dead->died_ns <= time_ns)
			break;
		if (dead->start <= runtime_addr && runtime_addr < dead->end)
			found = dead;
	}
	if (!found) {
		size_t at = first_ending_after(space, runtime_addr);

		if (at < space->live.len && space->live.items[at].start <= runtime_addr)
			found = &space->live.items[at];
	}
	return found && found->born_ns <= time_ns ? found : NULL;
}

void address_space_forget(struct address_space *space, uint64_t time_ns)
{
	size_t gone = 0;

	while (gone < space->dead.len && space->dead.items[gone].died_ns < time_ns)
		release(space->dead.items[gone++].file);
	if (!gone)
		return;
	space->dead.len -= gone;
	memmove(space->dead.items, space->dead.items + gone, space->dead.len * sizeof(*space->dead.items));
}

void address_space_free(struct address_space *space)
{
	address_space_forget(space, UINT64_MAX);
	VEC_EACH(mapping, &space->live)
		release(mapping->file);
	VEC_FREE(&space->live);
	VEC_FREE(&space->dead);
}
