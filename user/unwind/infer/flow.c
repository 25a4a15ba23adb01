/*
 * Propagates frame states along jumps and branches. Its one hard problem is the call that never returns,
 * after which lies unrelated code: a contradiction is blamed on the call before it, and the trial runs again
 * with that call cut.
 */
#include "unwind/infer/flow.h"

#define SETTLED (1U << 31)
#define NO_CALL UINT32_MAX
#define MAX_CUTS 16
#define MAX_PADDING 64
#define CALL_ALIGNMENT 16
/* Real code needs one or two. */
#define STEPS_PER_BYTE 12

struct path {
	uint32_t offset;
	uint32_t state;     /* its number, from 1 */
	uint32_t last_call; /* or the branch after a clone: what to blame */
	bool follows_call;  /* with nothing but padding since */
	bool has_called_aligned;
};

struct trial {
	struct flow_graph *graph;
	uint32_t start;
	bool is_known_entry;
	bool is_taken_for_function;
	bool is_confirmed;
	bool is_contradicted;
	bool has_prologue; /* some path has made a frame record before any call */
	bool has_called_unaligned;
	uint32_t blamed;
};

void flow_start(struct flow_graph *graph)
{
	graph->marks = xcalloc(graph->size + 1, sizeof(*graph->marks));
	graph->visits = xcalloc(graph->size + 1, sizeof(*graph->visits));
	graph->shapes = xcalloc(graph->size + 1, sizeof(*graph->shapes));
	graph->steps_left = STEPS_PER_BYTE * ((uint64_t)graph->size + MAX_PADDING);
}

void flow_free(struct flow_graph *graph)
{
	free(graph->marks);
	free(graph->shapes);
	free(graph->visits);
	INTERNED_FREE(&graph->states);
	VEC_FREE(&graph->paths);
	VEC_FREE(&graph->paths_after_calls);
	VEC_FREE(&graph->visited);
	VEC_FREE(&graph->calls);
	VEC_FREE(&graph->cuts);
}

static bool flow_decode(const struct flow_graph *graph, uint32_t offset, struct instruction *instruction)
{
	return instruction_decode(graph->machine, graph->bytes + offset, graph->size - offset, instruction);
}

struct instruction flow_instruction_at(const struct flow_graph *graph, uint32_t offset)
{
	struct instruction instruction;

	if (!flow_decode(graph, offset, &instruction))
		instruction = (struct instruction){
			.size = MIN(graph->machine->is_arm64 ? 4 : 1, graph->size - offset), .flow = FLOW_TRAP
		};
	graph->shapes[offset] = (struct shape){ instruction.size, instruction.flow };
	return instruction;
}

static const struct frame_state *state_by_number(const struct flow_graph *graph, uint32_t number)
{
	return &graph->states.items[(number & ~SETTLED) - 1];
}

static uint32_t number_state(struct flow_graph *graph, const struct frame_state *state)
{
	return INTERN(&graph->states, state) + 1;
}

const struct frame_state *flow_state_at(const struct flow_graph *graph, uint32_t offset)
{
	return graph->visits[offset] ? state_by_number(graph, graph->visits[offset]) : NULL;
}

static void contradict(struct trial *trial, uint32_t blamed)
{
	trial->is_contradicted = true;
	trial->blamed = blamed;
}

static bool is_cut(const struct flow_graph *graph, uint32_t offset)
{
	VEC_EACH(cut, &graph->cuts)
		if (*cut == offset)
			return true;
	return false;
}

/* The call of this trial that comes right before `offset`, but for padding. */
static uint32_t call_before(const struct flow_graph *graph, uint32_t offset)
{
	VEC_EACH(call, &graph->calls) {
		struct instruction instruction;
		uint32_t at = *call;

		if (at >= offset || offset - at > MAX_PADDING)
			continue;
		while (at < offset && flow_decode(graph, at, &instruction) &&
		       (at == *call || instruction.flow == FLOW_PADDING))
			at += instruction.size;
		if (at == offset)
			return *call;
	}
	return NO_CALL;
}

/* The path goes on in another function. */
static void leave(struct trial *trial, const struct path *path)
{
	const struct frame_state *state = state_by_number(trial->graph, path->state);

	if (path->follows_call)
		return;
	if (frame_state_is_balanced(trial->graph->machine, state))
		trial->is_confirmed = true;
	else if (!trial->is_known_entry && frame_state_has_cfa(state))
		contradict(trial, path->last_call);
}

static void meet_return(struct trial *trial, const struct path *path)
{
	const struct frame_state *state = state_by_number(trial->graph, path->state);

	if (frame_state_is_balanced(trial->graph->machine, state))
		trial->is_confirmed = true;
	else if (state->is_root || (state->sp != OFFSET_UNKNOWN && state->sp != state->slots[KEPT_RETURN]) ||
		 (state->sp != OFFSET_UNKNOWN && !trial->is_known_entry))
		contradict(trial, path->last_call);
}

/* The path has come to an instruction that has a state. True if it must go on, with a weaker one. */
static bool join(struct trial *trial, struct path *path)
{
	struct flow_graph *graph = trial->graph;
	uint32_t visit = graph->visits[path->offset];
	const struct frame_state *old = state_by_number(graph, visit),
				 *new = state_by_number(graph, path->state);
	struct frame_state met = frame_state_meet(old, new);
	bool sps_differ = old->sp != new->sp && old->sp != OFFSET_UNKNOWN &&new->sp != OFFSET_UNKNOWN;

	if (path->follows_call && (sps_differ || old->is_root != new->is_root))
		return false;
	if (!frame_state_has_cfa(&met) && frame_state_has_cfa(old) && frame_state_has_cfa(new)) {
		uint32_t call = call_before(graph, path->offset);

		contradict(trial, call != NO_CALL ? call : path->last_call);
		return false;
	}
	if (visit & SETTLED) {
		trial->is_confirmed |= !path->follows_call && frame_state_has_cfa(&met) && !sps_differ;
		return false;
	}
	if (!memcmp(&met, old, sizeof(met)))
		return false;
	graph->visits[path->offset] = path->state = number_state(graph, &met);
	return true;
}

/* Notes the path's state at its instruction. False if there is nothing new to learn from there on. */
static bool enter(struct trial *trial, struct path *path)
{
	struct flow_graph *graph = trial->graph;

	if (path->offset >= graph->size)
		return false;
	if ((graph->marks[path->offset] & MARK_ENTRY) && path->offset != trial->start) {
		leave(trial, path);
		return false;
	}
	if (graph->visits[path->offset])
		return graph->visits[path->offset] != path->state && join(trial, path);
	graph->visits[path->offset] = path->state;
	VEC_PUSH(&graph->visited, path->offset);
	return true;
}

static void add_jump(struct trial *trial, struct path path, int64_t target)
{
	struct flow_graph *graph = trial->graph;

	if (target < graph->first_related || target >= graph->end_related) {
		leave(trial, &path);
	} else if (target >= 0 && target < graph->size) {
		path.offset = target;
		VEC_PUSH(&graph->paths, path);
	}
}

/* After a clone, the path on which the result is zero is the new thread's. */
static void add_branch(struct trial *trial, struct path *path, const struct instruction *instruction)
{
	struct flow_graph *graph = trial->graph;
	struct frame_state state = *state_by_number(graph, path->state);
	int64_t target = path->offset + instruction->target;
	struct path taken = *path;

	if (state.has_cloned && instruction->flow != FLOW_BRANCH) {
		struct path *child = instruction->flow == FLOW_BRANCH_IF_ZERO ? &taken : path;

		state.has_cloned = false;
		taken.state = path->state = number_state(graph, &state);
		if (!is_cut(graph, path->offset)) {
			state = frame_state_of_root();
			child->state = number_state(graph, &state);
			child->last_call = path->offset;
		}
	}
	add_jump(trial, taken, target);
}

/*
 * Compilers align the stack for every call of a function or for none, and code that was taken for a function
 * by mistake is off by the size of a return address. But V8 calls its write barrier with no frame at all, so
 * that is forgiven where another path has a prologue.
 */
static void add_call(struct trial *trial, struct path path, const struct instruction *instruction)
{
	struct flow_graph *graph = trial->graph;
	const struct frame_state *state = state_by_number(graph, path.state);

	if (state->sp != OFFSET_UNKNOWN && !frame_state_has_record(state)) {
		bool is_aligned = state->sp % CALL_ALIGNMENT == 0 && state->slots[KEPT_RETURN];
		bool is_suspect = !is_aligned && !trial->is_known_entry && !trial->has_prologue;

		if ((!is_aligned && path.has_called_aligned) || (is_suspect && path.last_call != NO_CALL))
			contradict(trial, path.last_call);
		else
			trial->has_called_unaligned |= is_suspect;
		path.has_called_aligned = is_aligned;
	}
	/* So a call from a proper frame also confirms a function that never returns. */
	if (trial->is_taken_for_function && path.last_call == NO_CALL)
		trial->is_confirmed |= frame_state_has_record(state) ||
				       (path.has_called_aligned && !graph->machine->is_arm64);
	/* A call of the next instruction only pushes its address. */
	if ((graph->marks[path.offset] & MARK_NO_RETURN) || is_cut(graph, path.offset) ||
	    (instruction->has_target && instruction->target == instruction->size))
		return;
	VEC_PUSH(&graph->calls, path.offset);
	path.last_call = path.offset;
	path.offset += instruction->size;
	path.follows_call = true;
	VEC_PUSH(&graph->paths_after_calls, path);
}

/* True if the path goes on at the next instruction. */
static bool steer(struct trial *trial, struct path *path, const struct instruction *instruction)
{
	path->follows_call &= instruction->flow == FLOW_PADDING;
	switch (instruction->flow) {
	case FLOW_CALL:
		add_call(trial, *path, instruction);
		return false;
	case FLOW_JUMP:
		add_jump(trial, *path, path->offset + instruction->target);
		return false;
	case FLOW_BRANCH ... FLOW_BRANCH_UNLESS_ZERO:
		add_branch(trial, path, instruction);
		return true;
	case FLOW_LINKAGE_JUMP:
		if (frame_state_suits_binder(trial->graph->machine,
					     state_by_number(trial->graph, path->state)))
			trial->is_confirmed = true;
		else
			leave(trial, path);
		return false;
	case FLOW_RETURN:
		meet_return(trial, path);
		return false;
	default:
		return instruction->flow != FLOW_TRAP && instruction->flow != FLOW_INDIRECT_JUMP;
	}
}

/* Applies the instruction to the path's state. False if the result is absurd. */
static bool step(struct trial *trial, struct path *path, const struct instruction *instruction)
{
	struct flow_graph *graph = trial->graph;
	const struct frame_state *before = state_by_number(graph, path->state);
	struct frame_state after = *before;

	if (!frame_state_step(graph->machine, &after, instruction))
		return false;
	/* A function that drops its arguments takes its return address off the stack first. */
	if (after.sp > frame_state_entry_sp(graph->machine) && !trial->is_known_entry &&
	    !(trial->has_prologue && frame_state_holds_return(&after)))
		return false;
	trial->has_prologue |=
		trial->is_taken_for_function && path->last_call == NO_CALL && frame_state_has_record(&after);
	if (memcmp(&after, before, sizeof(after)) != 0)
		path->state = number_state(graph, &after);
	return true;
}

static void follow(struct trial *trial, struct path path)
{
	struct flow_graph *graph = trial->graph;
	struct instruction instruction;

	for (; !trial->is_contradicted && enter(trial, &path); path.offset += instruction.size) {
		if (!graph->steps_left) {
			contradict(trial, NO_CALL);
			return;
		}
		graph->steps_left--;
		if (!flow_decode(graph, path.offset, &instruction)) {
			if (path.last_call != NO_CALL || !trial->is_known_entry)
				contradict(trial, path.last_call);
			return;
		}
		if (!step(trial, &path, &instruction))
			contradict(trial, path.last_call);
		else if (!steer(trial, &path, &instruction))
			return;
	}
}

/* Jumps come first, so that what follows a call has its true state before the call's is offered. */
static void run(struct trial *trial, uint32_t state)
{
	struct flow_graph *graph = trial->graph;

	graph->paths.len = graph->paths_after_calls.len = graph->visited.len = graph->calls.len = 0;
	follow(trial, (struct path){ .offset = trial->start, .state = state, .last_call = NO_CALL });
	while (!trial->is_contradicted && graph->paths.len + graph->paths_after_calls.len)
		follow(trial, graph->paths.len
				      ? graph->paths.items[--graph->paths.len]
				      : graph->paths_after_calls.items[--graph->paths_after_calls.len]);
	if (trial->has_called_unaligned && !trial->has_prologue)
		contradict(trial, NO_CALL);
}

static void count_calls(struct flow_graph *graph)
{
	VEC_EACH(call, &graph->calls) {
		graph->settled_calls++;
		graph->settled_calls_with_record += frame_state_has_record(flow_state_at(graph, *call));
	}
}

bool flow_try(struct flow_graph *graph, uint32_t offset, struct frame_state state, bool is_known_entry)
{
	uint32_t number = number_state(graph, &state);

	for (graph->cuts.len = 0; graph->cuts.len < MAX_CUTS;) {
		struct trial trial = { .graph = graph,
				       .start = offset,
				       .is_known_entry = is_known_entry,
				       .is_taken_for_function =
					       frame_state_is_balanced(graph->machine, &state),
				       .blamed = NO_CALL };

		run(&trial, number);
		bool stands = !trial.is_contradicted && (trial.is_confirmed || is_known_entry);

		VEC_EACH(visited, &graph->visited)
			graph->visits[*visited] = stands ? graph->visits[*visited] | SETTLED : 0;
		if (stands)
			count_calls(graph);
		if (trial.blamed == NO_CALL)
			return stands;
		VEC_PUSH(&graph->cuts, trial.blamed);
	}
	return false;
}
