#include "runtimes/dotnet/pdb.h"

#define MAX_PATH_BYTES 4096
#define MAX_POINTS_BYTES (1 << 20)

bool pdb_open(struct metadata *pdb, struct region bytes, const uint8_t id[PDB_ID_SIZE])
{
	uint8_t own_id[PDB_ID_SIZE];

	return metadata_open(pdb, bytes) && region_read(pdb->pdb, 0, own_id, sizeof(own_id)) &&
	       !memcmp(own_id, id, sizeof(own_id));
}

/* A separator, and then the blobs that it separates. A path of Windows gets slashes, to have a base name. */
static char *document_name(const struct metadata *pdb, uint32_t document)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct region blob = metadata_blob(pdb, metadata_cell(pdb, TABLE_DOCUMENT, document, 0));
	struct region parts = region_from(blob, 1);
	char separator = (char)region_number(blob, 0, 1);
	uint32_t part;

	for (size_t i = 0; metadata_take_unsigned(&parts, &part); i++) {
		if (i && separator)
			buffer_putc(&name, separator == '\\' ? '/' : separator);
		if (i >= MAX_PATH_BYTES || name.len > MAX_PATH_BYTES ||
		    !region_append(metadata_blob(pdb, part), MAX_PATH_BYTES, &name))
			return NULL;
	}
	return buffer_text(&name)[0] ? buffer_take(&name) : NULL;
}

/* Follows a sequence point's offset. False for a hidden one, which is code that the compiler added. */
static bool take_line(struct region *points, uint32_t *line)
{
	uint32_t height, width, column;
	int32_t change;

	metadata_take_unsigned(points, &height);
	metadata_take_unsigned(points, &width);
	if (!height && !width)
		return false;
	if (*line) {
		metadata_take_signed(points, &change);
		*line += change;
	} else {
		metadata_take_unsigned(points, line);
	}
	return metadata_take_unsigned(points, &column);
}

char *pdb_method_lines(const struct metadata *pdb, uint32_t row, step_list *lines)
{
	struct region points = metadata_blob(pdb, metadata_cell(pdb, TABLE_METHOD_DEBUG, row, 1));
	uint32_t document = metadata_cell(pdb, TABLE_METHOD_DEBUG, row, 0);
	uint32_t first_document = 0;
	uint32_t offset = 0;
	uint32_t line = 0;
	uint32_t signature;
	uint32_t advance;

	if (points.size > MAX_POINTS_BYTES || !metadata_take_unsigned(&points, &signature))
		return NULL;
	if (!document)
		metadata_take_unsigned(&points, &document);
	for (bool is_first = true; metadata_take_unsigned(&points, &advance); is_first = false) {
		if (!advance && !is_first) {
			metadata_take_unsigned(&points, &document);
			continue;
		}
		offset += advance;
		if (!take_line(&points, &line))
			continue;
		/* What comes before the first statement counts as a part of it. */
		uint32_t from = first_document ? offset : 0;

		first_document = first_document ?: document;
		VEC_PUSH(lines, (struct step){ from, document == first_document ? line : 0 });
	}
	return first_document ? document_name(pdb, first_document) : NULL;
}
