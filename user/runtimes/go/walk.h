/*
 * Reads the pprof labels of the goroutine that a thread runs. A set of labels never changes, but its memory
 * soon serves another, so the text is read at the sample.
 */
#pragma once

#include "runtimes/labels.h"
#include "runtimes/walk.h"

#define GO_ARM64_GOROUTINE_REGISTER 28
#define GO_MAX_LABEL_STEPS 128

/* Until Go 1.23, labels are a hash map. Its buckets hold eight marks, then the keys, then the values. */
#define GO_BUCKET_KEYS 8
#define GO_BUCKET_VALUES 136
#define GO_BUCKET_NEXT 264
#define GO_BUCKET_BYTES 272
#define GO_FIRST_USED_MARK 5
#define GO_MAP_GROWS_TO_SAME_SIZE 8
#define GO_MAX_BUCKET_BITS 4

struct go_facts {
	__u64 has_labels; /* the rest is known */
	__u64 labels_are_map;
	__u64 thread_offset;  /* on x86-64, of the current goroutine from the thread pointer */
	__u64 machine_offset; /* g.m */
	__u64 current_offset; /* m.curg */
	__u64 labels_offset;  /* g.labels */
};

struct go_string {
	__u64 bytes;
	__u64 size;
};

struct go_walk {
	__u64 wanted; /* how many labels the set has */
	__u64 found;
	__u64 item; /* the next pair of a slice; or the bucket that is being read */

	/* A map that was growing when it was finished has labels in its old buckets too. */
	__u64 cell;
	__u64 marks;
	__u64 next_bucket;
	__u64 buckets_left;
	__u64 old_buckets;
	__u64 old_bucket_count;

	struct go_string text;
	struct go_map {
		__u64 count;
		__u8 flags;
		__u8 bucket_bits;
		__u64 buckets;
		__u64 old_buckets;
	} map;
};

RUNTIME_TYPES_FIT(struct go_facts, struct go_walk);
_Static_assert(MAX_RUNTIME_LABELS * sizeof(struct runtime_label) <= MAX_ATTACHMENT_BYTES, "one attachment");

RUNTIME_INLINE bool go_read_text(runtime_host *host, __u64 address, char *to, __u64 room, __u32 *whole_size)
{
	struct go_string *text = &RUNTIME_STATE(host, struct go_walk)->text;

	if (!host_read(host, text, sizeof(*text), address))
		return false;

	__u64 size = text->size;

	*whole_size = size > room ? room + 1 : size;
	OPAQUE(size);
	if (size > room)
		size = room;
	return !size || host_read(host, to, size, text->bytes);
}

WALK_FUNCTION(go_add_label, host, key, value)
{
	struct go_walk *walk = RUNTIME_STATE(host, struct go_walk);
	__u64 index = walk->found;

	OPAQUE(index);
	if (index >= MAX_RUNTIME_LABELS)
		return false;

	struct runtime_label *label = (struct runtime_label *)host->attachment_bytes + index;

	return go_read_text(host, key, label->key, LABEL_KEY_BYTES, &label->key_size) &&
	       go_read_text(host, value, label->value, LABEL_VALUE_BYTES, &label->value_size) &&
	       ++walk->found < walk->wanted;
}

/* The bucket that the last one overflowed into, or else the next in the array. */
RUNTIME_INLINE bool go_next_bucket(runtime_host *host, struct go_walk *walk)
{
	walk->item = walk->item ? runtime_word(host, walk->item + GO_BUCKET_NEXT) : 0;
	if (!walk->item && !walk->buckets_left) {
		walk->next_bucket = walk->old_buckets;
		walk->buckets_left = walk->old_bucket_count;
		walk->old_bucket_count = 0;
	}
	if (!walk->item && walk->buckets_left) {
		walk->item = walk->next_bucket;
		walk->next_bucket += GO_BUCKET_BYTES;
		walk->buckets_left--;
	}
	walk->cell = 0;
	return walk->item && host_read(host, &walk->marks, sizeof(walk->marks), walk->item);
}

WALK_FUNCTION(go_label_step, host)
{
	struct go_walk *walk = RUNTIME_STATE(host, struct go_walk);

	if (!RUNTIME_FACTS(host, struct go_facts)->labels_are_map) {
		walk->item += 2 * sizeof(struct go_string);
		return go_add_label(host, walk->item - 2 * sizeof(struct go_string),
				    walk->item - sizeof(struct go_string));
	}
	if (!walk->marks)
		return go_next_bucket(host, walk);

	__u64 cell = walk->item + walk->cell++ * sizeof(struct go_string);
	__u8 mark = walk->marks;

	walk->marks >>= 8;
	return mark < GO_FIRST_USED_MARK ||
	       go_add_label(host, cell + GO_BUCKET_KEYS, cell + GO_BUCKET_VALUES);
}

WALK_LOOP(go_label_steps, go_label_step, GO_MAX_LABEL_STEPS);

RUNTIME_INLINE void go_open_map(runtime_host *host, struct go_walk *walk, __u64 address)
{
	host_read(host, &walk->map, sizeof(walk->map), address);
	walk->wanted = walk->map.count;
	walk->item = walk->marks = 0;
	walk->next_bucket = walk->map.buckets;
	walk->buckets_left = 1ULL << (walk->map.bucket_bits < GO_MAX_BUCKET_BITS ? walk->map.bucket_bits
										 : GO_MAX_BUCKET_BITS);
	walk->old_buckets = walk->map.old_buckets;
	walk->old_bucket_count = walk->buckets_left >> !(walk->map.flags & GO_MAP_GROWS_TO_SAME_SIZE);
}

/* `labels` is the field of a goroutine. */
RUNTIME_INLINE void go_send_labels(runtime_host *host, __u64 labels)
{
	struct go_walk *walk = RUNTIME_STATE(host, struct go_walk);

	if (!labels)
		return;
	walk->found = 0;
	walk->item = runtime_word(host, labels);
	if (RUNTIME_FACTS(host, struct go_facts)->labels_are_map)
		go_open_map(host, walk, walk->item);
	else
		walk->wanted = runtime_word(host, labels + sizeof(__u64));
	if (!walk->wanted)
		return;
	go_label_steps(host);
	host_send(host, ATTACHMENT_LABELS, walk->found < walk->wanted,
		  walk->found * sizeof(struct runtime_label));
}

/* On arm64 the register may hold anything while foreign code runs. */
RUNTIME_INLINE __u64 go_thread_goroutine(runtime_host *host)
{
#ifdef __TARGET_ARCH_arm64
	return host->entry.saved.x[GO_ARM64_GOROUTINE_REGISTER];
#else
	return runtime_word(host, host->runtime.thread_pointer +
					  RUNTIME_FACTS(host, struct go_facts)->thread_offset);
#endif
}

/* As in Go's own profiler, the runtime's work on a goroutine's behalf has that goroutine's labels. */
WALK_FUNCTION(go_add_frames, host)
{
	const struct go_facts *facts = RUNTIME_FACTS(host, struct go_facts);

	if (!facts->has_labels)
		return 0;

	__u64 machine = runtime_word(host, go_thread_goroutine(host) + facts->machine_offset);
	__u64 current = machine ? runtime_word(host, machine + facts->current_offset) : 0;

	if (current && runtime_word(host, current + facts->machine_offset) == machine)
		go_send_labels(host, runtime_word(host, current + facts->labels_offset));
	return 0;
}
