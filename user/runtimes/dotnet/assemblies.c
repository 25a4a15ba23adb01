#include "runtimes/dotnet/assemblies.h"

#include <sys/stat.h>

#include "base/deadline.h"

#define MAX_ASSEMBLIES 4096
#define MAX_PDB_BYTES (64U << 20) /* for one process */
#define MAX_PATH_UNITS 4096
#define LAYOUT_IS_MAPPED 1
/* These have the file's time stamp, which compilers now derive from its content. */
#define IDENTIFYING_BYTES 512

static void append_utf16(struct target_memory *memory, uint64_t runtime_addr, struct buffer *text)
{
	uint16_t units[MAX_PATH_UNITS];
	size_t count = 0;

	while (runtime_addr && count < MAX_PATH_UNITS &&
	       (units[count] = target_memory_number(memory, runtime_addr + 2 * count, 2)))
		count++;
	text_append_utf16(text, units, count);
}

/* Takes the room for a PDB of this size. */
static bool claim(struct assemblies *assemblies, uint64_t size)
{
	if (size > MAX_PDB_BYTES - assemblies->pdb_bytes ||
	    !memory_budget_claim_for_file(assemblies->budget, MEMORY_INLINES, size))
		return false;
	assemblies->pdb_bytes += size;
	return true;
}

/* `path` as the target sees it. */
static void read_file(struct assemblies *assemblies, struct target_memory *memory, const char *path,
		      struct buffer *bytes)
{
	const struct host *host = memory->host;
	AUTO_CLOSE int root_fd = host->open_root(host, memory->tid);

	if (root_fd < 0)
		root_fd = host->open_root(host, memory->pid);

	CLEANUP(deadline_close) int fd = root_fd < 0 ? -1 : host->open_path(host, root_fd, path);
	struct stat status;

	if (fd >= 0 && !deadline_fstat(fd, &status) && claim(assemblies, status.st_size) &&
	    deadline_pread(fd, buffer_extend(bytes, status.st_size), status.st_size, 0) != status.st_size)
		buffer_free(bytes);
}

/* An assembly in a single-file program has no folder of its own. */
static void read_pdb_beside(struct assemblies *assemblies, struct target_memory *memory,
			    const char *assembly_path, const char *file_name, struct buffer *bytes)
{
	AUTO_FREE char *neighbour = assembly_path[0] == '/'
					    ? xstrdup(assembly_path)
					    : memory->host->read_task_link(memory->host, memory->pid, "exe");

	if (!neighbour)
		return;

	AUTO_FREE char *path =
		xasprintf("%.*s%s", (int)(basename(neighbour) - neighbour), neighbour, file_name);

	read_file(assemblies, memory, path, bytes);
}

static void load_pdb(struct assemblies *assemblies, struct assembly *assembly, const struct pe_image *image,
		     const char *path)
{
	CLEANUP(buffer_free) struct buffer file_name = { 0 };
	struct buffer *bytes = &assembly->pdb_bytes;
	size_t embedded_size = pe_embedded_pdb_size(image);
	uint8_t id[PDB_ID_SIZE];

	if (!pe_find_pdb(image, id, &file_name))
		return;
	if (!embedded_size)
		read_pdb_beside(assemblies, image->bytes.memory, path, buffer_text(&file_name), bytes);
	else if (claim(assemblies, embedded_size))
		pe_read_embedded_pdb(image, embedded_size, bytes);
	if (!pdb_open(&assembly->pdb, region_of_bytes(bytes->data, bytes->len), id))
		buffer_free(bytes);
}

const struct assembly *assemblies_find(struct assemblies *assemblies, const struct dotnet_layout *layout,
				       struct target_memory *memory, uint64_t module)
{
	uint64_t file =
		target_memory_word(memory, target_memory_word(memory, module + layout->module_assembly) +
						   layout->assembly_image);
	uint64_t loaded = target_memory_word(memory, file + layout->image_layout);
	struct region bytes =
		region_of_memory(memory, target_memory_word(memory, loaded + layout->layout_base),
				 target_memory_number(memory, loaded + layout->layout_size, 4));
	uint8_t start[IDENTIFYING_BYTES];

	if (!region_read(bytes, 0, start, sizeof(start)))
		return NULL;

	/* After an unload, another assembly may lie at the same address. */
	uint64_t key = hash_bytes(start, sizeof(start), bytes.start);
	struct assembly *assembly = hashmap_get_pointer(&assemblies->by_key, key);
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct metadata metadata;
	struct pe_image image;

	if (assembly)
		return assembly;
	if (!pe_open(&image, bytes,
		     target_memory_number(memory, loaded + layout->layout_flags, 4) & LAYOUT_IS_MAPPED) ||
	    !metadata_open(&metadata, pe_metadata(&image)))
		return NULL;
	if (assemblies->by_key.len >= MAX_ASSEMBLIES)
		assemblies_free(assemblies);
	append_utf16(memory, target_memory_word(memory, file + layout->image_path), &path);
	assembly = NEW(struct assembly);
	assembly->path = path.len ? xstrdup(path.data) : NULL;
	assembly->metadata = metadata;
	load_pdb(assemblies, assembly, &image, buffer_text(&path));
	hashmap_put_pointer(&assemblies->by_key, key, assembly);
	return assembly;
}

void assemblies_free(struct assemblies *assemblies)
{
	HASHMAP_EACH(entry, &assemblies->by_key) {
		struct assembly *assembly = entry->pointer;

		free(assembly->path);
		buffer_free(&assembly->pdb_bytes);
		free(assembly);
	}
	hashmap_free(&assemblies->by_key);
	assemblies->pdb_bytes = 0;
}
