#include "capture/copies/sample.h"

#include "capture/copies/registers.h"

#define WORD sizeof(uint64_t)

struct record_identity record_identity_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	const struct perf_event_header *header = ring_header_at(ring, position);
	struct record_identity identity;
	size_t offset =
		header->type == PERF_RECORD_SAMPLE ? sizeof(*header) : header->size - sizeof(identity);

	ring_copy(ring, position + offset, &identity, sizeof(identity));
	return identity;
}

void perf_sample_request(struct perf_event_attr *attr, bool kernel_stacks, uint32_t copy_bytes)
{
	attr->sample_type = IDENTITY_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN;
	/* With a fixed period, asking for it would make a software event fire every time. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	attr->exclude_callchain_kernel = !kernel_stacks;
	attr->exclude_callchain_user = !copy_bytes;
	if (!copy_bytes)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = SAMPLED_REGISTERS;
	attr->sample_stack_user = copy_bytes;
}

/* A marker starts each part of the chain. */
static void parse_call_chains(struct cursor *body, struct perf_sample *sample)
{
	uint64_t count = cursor_u64(body);
	const uint64_t *addrs = (const void *)cursor_take(body, MIN(count, UINT16_MAX) * WORD);
	struct call_chain *part = NULL;

	for (size_t i = 0; addrs && i < count; i++) {
		if (addrs[i] == (uint64_t)PERF_CONTEXT_KERNEL && !part)
			*(part = &sample->kernel) = (struct call_chain){ addrs + i + 1, 0 };
		else if (addrs[i] == (uint64_t)PERF_CONTEXT_USER && part != &sample->user)
			*(part = &sample->user) = (struct call_chain){ addrs + i + 1, 0 };
		else if (part)
			part->count++;
	}
}

static void parse_user_stack(struct cursor *body, struct perf_sample *sample)
{
	uint64_t abi = cursor_u64(body);

	sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		sample->registers = (const void *)cursor_take(body, SAMPLED_REGISTER_COUNT * WORD);

	uint64_t room = cursor_u64(body);

	sample->stack = cursor_take(body, room);

	uint64_t filled = room ? cursor_u64(body) : 0;

	sample->stack_size = MIN(filled, room) / WORD * WORD;
	if (!sample->registers || !sample->is_in_kernel)
		return;
	/* In exit and exec the registers outlive their address space. Kernel threads may have none at all. */
	if (!sample->registers[SAMPLED_PC] ||
	    (!sample->stack_size && (!sample->user.count || registers_may_be_in_exec(sample->registers))))
		sample->registers = NULL;
}

bool perf_sample_parse(const struct perf_event_header *header, const struct perf_event_attr *attr,
		       struct perf_sample *sample)
{
	struct cursor body = cursor_over(header, header->size);

	*sample = (struct perf_sample){
		.is_in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
	};
	cursor_take(&body, sizeof(*header) + sizeof(struct record_identity));
	sample->period = attr->sample_type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attr->sample_period;
	parse_call_chains(&body, sample);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		parse_user_stack(&body, sample);
	return !body.failed;
}

uint64_t perf_sample_stack_pointer(const struct perf_sample *sample)
{
	return sample->registers[SAMPLED_SP];
}

static void attach(struct batch *batch, enum attachment_kind kind, uint64_t address, const void *bytes,
		   size_t size)
{
	struct attachment_record header = {
		.type = RECORD_ATTACHMENT, .kind = kind, .size = size, .address = address
	};

	buffer_append(&batch->records, &header, sizeof(header));
	buffer_append(&batch->records, bytes, size);
}

/* Repeats the kernel's walk as far as the copy reaches, and attaches the rest of what the kernel found. */
static void attach_frame_chain(struct batch *batch, const struct perf_sample *sample,
			       const struct unwind_state *state __attribute__((unused)))
{
	uint64_t fp = sample->registers[SAMPLED_FP];

	for (size_t i = 1; i < sample->user.count; i++) {
		uint64_t offset = fp - sample->registers[SAMPLED_SP];
		uint64_t frame_record[2];

		if (sample->stack_size < sizeof(frame_record) ||
		    offset > sample->stack_size - sizeof(frame_record)) {
			attach(batch, ATTACHMENT_FRAME_CHAIN, fp, sample->user.addrs + i,
			       (sample->user.count - i) * WORD);
			return;
		}
		memcpy(frame_record, sample->stack + offset, sizeof(frame_record));
		if (CODE_ADDRESS(state, frame_record[1]) != sample->user.addrs[i])
			return;
		fp = frame_record[0];
	}
}

static void attach_copy(struct batch *batch, const struct perf_sample *sample,
			const struct unwind_state *state)
{
	attach(batch, ATTACHMENT_REGISTERS, 0, state, sizeof(*state));
	attach(batch, ATTACHMENT_STACK, sample->registers[SAMPLED_SP], sample->stack, sample->stack_size);
	attach_frame_chain(batch, sample, state);
}

void perf_sample_add(struct batch *batch, struct sample_record record, const struct perf_sample *sample)
{
	struct unwind_state state = { .main_stack_top = record.start_stack, .restores_all_registers = 1 };
	uint64_t attachment_bytes = 0;

	record.type = RECORD_SAMPLE;
	record.flags = RECORD_PERF_COPY;
	record.period = sample->period;
	record.kernel_frames = MIN(sample->kernel.count, MAX_KERNEL_FRAMES);
	record.user_frames = sample->registers != NULL;
	record.stop = !sample->registers  ? STOP_NO_USER_STACK
		      : sample->is_32_bit ? STOP_32_BIT
					  : STOP_NO_TABLE;
	buffer_append(&batch->records, &record, sizeof(record));
	buffer_append(&batch->records, sample->kernel.addrs, record.kernel_frames * WORD);
	if (sample->registers) {
		registers_load(&state, sample->registers, sample->is_in_kernel);
		state.pc = sample->registers[SAMPLED_PC];
		state.interrupted = !state.in_system_call;
		buffer_append(&batch->records, &(uint64_t){ unwind_lookup_addr(&state) }, WORD);
	}
	/* The attachments are large, so they are written in place, in the layout of batch_add(). */
	buffer_append(&batch->records, &attachment_bytes, sizeof(attachment_bytes));

	size_t start = batch->records.len;

	if (sample->registers && !sample->is_32_bit)
		attach_copy(batch, sample, &state);
	attachment_bytes = batch->records.len - start;
	memcpy(batch->records.data + start - sizeof(attachment_bytes), &attachment_bytes,
	       sizeof(attachment_bytes));
}
