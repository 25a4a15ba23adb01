/*
 * A small Go program that is its own memory: the same bytes serve as its file and as its process. It has one
 * goroutine, which main.start has started, and which waits in runtime.chanrecv under main.left.
 */
#pragma once

#include "runtimes/async.h"
#include "runtimes/go/walk.h"

#define GO_BASE 0x400000
#define GO_IMAGE_BYTES 32768
#define GO_MAX_PARTS 96
#define GO_FUNCTION_BYTES 32
#define GO_FRAME_BYTES 32

extern const struct runtime go_runtime;

enum go_function_number {
	GO_EXIT,
	GO_RECEIVE,
	GO_LEFT,
	GO_RIGHT,
	GO_START,
	GO_MALG,
	GO_ALLGADD,
	GO_MORESTACK,
	GO_SET_LABEL,
	GO_FUNCTION_COUNT,
};

/* The words of its goroutine. */
enum go_word {
	G_LOW,
	G_HIGH,
	G_MACHINE,
	G_SP,
	G_PC,
	G_SELF,
	G_LINK,
	G_SYSTEM_CALL_SP,
	G_SYSTEM_CALL_PC,
	G_TOP_SP,
	G_STATUS,
	G_SEQUENCE,
	G_CREATOR,
	G_START,
	G_LABELS,
	G_WORDS,
};

struct go_program {
	struct host host;
	_Alignas(8) uint8_t bytes[GO_IMAGE_BYTES];
	size_t used;
	size_t starts[GO_MAX_PARTS];
	size_t part_count;

	uint64_t text;
	uint64_t *goroutine;
	uint64_t *caller; /* the word of its stack that returns to main.left */
	uint64_t thread_pointer;

	/* Optional: called before each read of a page. */
	void (*meddle)(struct go_program *program, uint64_t runtime_addr);
	unsigned int meddlings;

	struct object *object;
	struct runtime_file file;
	struct runtime_instance instance;
	struct target_memory memory;
	runtime_host *walk;
};

/* With "go1.23" its labels are a map that was left while growing, and with "go1.24" a slice. */
void go_program_build(struct go_program *program, const char *version);

/* The address of a call in the function. */
uint64_t go_program_call_in(const struct go_program *program, enum go_function_number function);

/* Recognises and attaches it, as the tracker does. False if it is not taken for Go. Detach it either way. */
bool go_program_attach(struct go_program *program);
void go_program_detach(struct go_program *program);
