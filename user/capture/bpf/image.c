#include "capture/bpf/image.h"

#include <string.h>
#include <zlib.h>

extern const uint8_t bpf_image_start[];
extern const uint8_t bpf_image_end[];

__asm__(".pushsection .rodata.bpf_image, \"a\"\n"
	".balign 8\n"
	".globl bpf_image_start, bpf_image_end\n"
	"bpf_image_start:\n"
	".incbin \"" BPF_OBJECT_PATH "\"\n"
	"bpf_image_end:\n"
	".popsection\n");

bool bpf_image_unpack(struct buffer *image)
{
	enum {
		GZIP_WINDOW_BITS = 16 + MAX_WBITS
	};
	z_stream stream = { .next_in = (Bytef *)bpf_image_start,
			    .avail_in = (uintptr_t)bpf_image_end - (uintptr_t)bpf_image_start };

	/* gzip ends with the unpacked size. */
	memcpy(&stream.avail_out, stream.next_in + stream.avail_in - sizeof(uint32_t), sizeof(uint32_t));
	stream.next_out = buffer_extend(image, stream.avail_out);
	if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
		return false;

	bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END;

	inflateEnd(&stream);
	return is_whole;
}
