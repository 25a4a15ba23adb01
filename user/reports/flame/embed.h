/* Text files that are built into the program. */
#pragma once

/* Defines `name` as a string: the content of the file at `path`, from the top of the source tree. */
#define EMBED_TEXT(name, path)                                                                             \
	__asm__(".pushsection .rodata." #name ", \"a\"\n.globl " #name "\n.hidden " #name "\n" #name ":\n" \
		".incbin \"" path "\"\n.byte 0\n.popsection");                                             \
	extern const char name[] __attribute__((visibility("hidden")))
