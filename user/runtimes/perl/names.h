/* Reads what names a sub or a file, and sends it. Closures and evals are freed all the time. */
#pragma once

#include "runtimes/perl/layout.h"
#include "runtimes/text_walk.h"

RUNTIME_TYPES_FIT(struct perl_facts, struct perl_walk);

RUNTIME_INLINE const struct perl_facts *perl_facts(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct perl_facts);
}

RUNTIME_INLINE struct perl_walk *perl_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct perl_walk);
}

/* Reads a value's head into the walk's `head`, and returns its type. */
RUNTIME_INLINE __u8 perl_read_head(runtime_host *host, __u64 value)
{
	host_read(host, &perl_state(host)->head, sizeof(struct perl_head), value);
	return perl_state(host)->head.flags;
}

/* How many bytes of the walk's `piece` come before a zero byte. */
WALK_FUNCTION(perl_piece_length, host)
{
	const __u64 ones = 0x0101010101010101;
	const __u64 *piece = perl_state(host)->piece;
	__u64 length = 0;
	__u64 zeros = 0;

	for (; length < PERL_PIECE_SIZE && !zeros; length += 8)
		zeros = (piece[length / 8] - ones) & ~piece[length / 8] & ones << 7;
	/* The product's top byte counts the bytes from the lowest mark on. */
	return length - (((zeros & -zeros) >> 7) * 0x0807060504030201 >> 56);
}

/* Of a C string. The code of an eval has a path with a number that is new each time, which counts as none. */
WALK_FUNCTION(perl_path_length, host, path)
{
	enum {
		MAX_PIECES = 8
	};
	const __u64 eval = 0x206c61766528; /* "(eval " */
	__u64 *piece = perl_state(host)->piece;
	__u64 length = 0;

	for (int i = 0; i < MAX_PIECES; i++) {
		__u64 left_in_page = 4096 - (path + length) % 4096;
		__u64 size = left_in_page < PERL_PIECE_SIZE ? left_in_page : PERL_PIECE_SIZE;

		if (!runtime_read_block(host, piece, PERL_PIECE_SIZE / 8, size, path + length) ||
		    (!i && size >= 6 && (piece[0] & 0xffffffffffff) == eval))
			return 0;

		__u64 found = perl_piece_length(host);

		if (found < size)
			return length + found;
		length += size;
	}
	return length;
}

/* Reads a path into a text. Returns its hash, or 0. */
RUNTIME_INLINE __u64 perl_read_path(runtime_host *host, enum perl_text text, __u64 path)
{
	return runtime_read_text(host, text | TEXT_KEEP_END, path, perl_path_length(host, path));
}

/* The same for a hash's key. No key at all is an empty one. */
RUNTIME_INLINE __u64 perl_read_key(runtime_host *host, enum perl_text text, __u64 key)
{
	__u32 length = 0;

	if (key && !host_read(host, &length, sizeof(length), key + PERL_HEK_LEN))
		return 0;
	return runtime_read_text(host, text, key + PERL_HEK_KEY, key ? length + 2ULL : 0);
}

/* The address of the path of a statement's file. */
RUNTIME_INLINE __u64 perl_path_of(runtime_host *host, __u64 cop)
{
	__u64 file = runtime_word(host, cop + PERL_COP_FILE);

	if (perl_facts(host)->first_interpreter_addr)
		return file;
	return runtime_word(host, runtime_word(host, file) + PERL_GV_NAME) + PERL_HEK_KEY + 2;
}

/* The key that names a package, or 0. */
RUNTIME_INLINE __u64 perl_package_name(runtime_host *host, __u64 stash)
{
	const struct perl_head *head = &perl_state(host)->head;
	__u64 *aux = perl_state(host)->piece;

	if (perl_read_head(host, stash) != PERL_SVT_PVHV || !(head->flags & PERL_SVF_OOK))
		return 0;
	host_read(host, aux, PERL_AUX_NAME_COUNT + 4,
		  perl_facts(host)->has_aux_in_body
			  ? head->body + PERL_HV_AUX
			  : head->value + (runtime_word(host, head->body + PERL_HV_MAX) + 1) * 8);
	/* A package with aliases has an array of names, which its own begins. */
	return aux[PERL_AUX_NAME_COUNT / 8] >> 32 ? runtime_word(host, aux[0]) : aux[0];
}

RUNTIME_INLINE __u32 perl_line_of(runtime_host *host, __u64 cop)
{
	__u32 line = 0;

	host_read(host, &line, sizeof(line), cop + PERL_COP_LINE);
	return line;
}

/* Sends the texts that were read, unless that was done lately. Returns their identity, or 0. */
RUNTIME_INLINE __u64 perl_send_code(runtime_host *host, __u64 hash, __u32 anonymous_line)
{
	__u64 id = runtime_mix(runtime_mix(host->runtime.process_key, hash), anonymous_line);

	((struct perl_code *)host->attachment_bytes)->anonymous_line = anonymous_line;
	if (runtime_must_send_code(host, id))
		runtime_send_code(host, id, sizeof(struct perl_code));
	return id;
}

/* Reads the name and the package of the sub in `body`. Returns their hash, or 0. */
RUNTIME_INLINE __u64 perl_read_sub_name(runtime_host *host)
{
	const __u64 *body = perl_state(host)->body;
	__u32 flags = body[PERL_CV_FLAGS / 8] >> 32;
	__u64 name = body[PERL_CV_GV / 8];
	__u64 stash = flags & PERL_CVF_LEXICAL ? 0 : body[PERL_CV_STASH / 8];

	if (!(flags & PERL_CVF_NAMED)) {
		if (perl_read_head(host, name) != PERL_SVT_PVGV)
			return 0;
		name = runtime_word(host, perl_state(host)->head.body + PERL_GV_NAME);
		stash = runtime_word(host, perl_state(host)->head.body + PERL_GV_STASH);
	}

	__u64 hash = perl_read_key(host, PERL_TEXT_NAME, name);

	return hash ? runtime_mix(hash,
				  perl_read_key(host, PERL_TEXT_PACKAGE, perl_package_name(host, stash)))
		    : 0;
}

/* Returns the identity of a sub or a format, or 0. */
RUNTIME_INLINE __u64 perl_identify_sub(runtime_host *host, __u64 cv)
{
	struct perl_walk *walk = perl_state(host);

	if (cv == walk->cv)
		return walk->cv_id;

	__u8 type = perl_read_head(host, cv);

	if ((type != PERL_SVT_PVCV && type != PERL_SVT_PVFM) ||
	    !host_read(host, walk->body, sizeof(walk->body), walk->head.body))
		return 0;

	__u64 hash = perl_read_sub_name(host);

	if (!hash)
		return 0;
	walk->cv_file_hash = perl_read_path(host, PERL_TEXT_FILE, walk->body[PERL_CV_FILE / 8]);

	bool is_anonymous = walk->body[PERL_CV_FLAGS / 8] >> 32 & PERL_CVF_ANON &&
			    !(walk->context[0] & PERL_CXP_SUB_RE); /* which starts with no statement */

	walk->cv = cv;
	walk->cv_id = perl_send_code(host, runtime_mix(hash, walk->cv_file_hash),
				     is_anonymous ? perl_line_of(host, walk->body[PERL_CV_START / 8]) : 0);
	return walk->cv_id;
}

/* The same for the top level of the current statement's file. `name` is a scalar, or 0 for the program. */
RUNTIME_INLINE __u64 perl_identify_file(runtime_host *host, __u64 name)
{
	__u64 hash = perl_read_path(host, PERL_TEXT_NAME, runtime_word(host, name + PERL_SV_VALUE));

	hash = runtime_mix(hash, runtime_read_text(host, PERL_TEXT_PACKAGE, 0, 0));
	hash = runtime_mix(hash,
			   perl_read_path(host, PERL_TEXT_FILE, perl_path_of(host, perl_state(host)->cop)));
	return perl_send_code(host, hash, 0);
}
