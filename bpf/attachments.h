/* The ring of this CPU, and the attachments that go to it ahead of a record. */
#pragma once

#include "bpf/functions.h"

static __always_inline void *own_ring(void)
{
	return element(&rings, bpf_get_smp_processor_id() >> config.ring_cpu_bits);
}

/* Sends `size` bytes of scratch->attachment_bytes ahead of the record. */
WALK_FUNCTION(emit_attachment, scratch, kind, address, size)
{
	void *ring = own_ring();

	if (!ring || size > MAX_ATTACHMENT_BYTES)
		return false;
	/* The other half of the ring is kept for the samples themselves. */
	if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 2)
		return false;
	scratch->attachment = (struct attachment_record){
		.type = RECORD_ATTACHMENT,
		.kind = kind,
		.slot = scratch->record.slot,
		.size = size,
		.time_ns = scratch->record.time_ns,
		.address = address,
	};
	return !bpf_ringbuf_output(ring, &scratch->attachment, sizeof(scratch->attachment) + size,
				   BPF_RB_NO_WAKEUP);
}
