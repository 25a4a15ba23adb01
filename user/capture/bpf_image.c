#include "capture/bpf_image.h"

__asm__(".pushsection .rodata.bpf_image, \"a\"\n"
	".balign 8\n"
	".globl bpf_image_start, bpf_image_end\n"
	"bpf_image_start:\n"
	".incbin \"" BPF_OBJECT_PATH "\"\n"
	"bpf_image_end:\n"
	".popsection\n");
