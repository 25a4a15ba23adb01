/* The compiled BPF object, inside the binary. */
#pragma once

extern const char bpf_image_start[];
extern const char bpf_image_end[];
