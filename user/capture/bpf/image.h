/* The compiled BPF object, which lies gzipped inside the binary. */
#pragma once

#include "base/buffer.h"

/* Appends it to `image`. False only if the binary is damaged. */
bool bpf_image_unpack(struct buffer *image);
