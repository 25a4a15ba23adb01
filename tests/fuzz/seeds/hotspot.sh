#!/bin/bash
# A library with HotSpot's tables, whose addresses are its file offsets.
set -euo pipefail

gcc -s -shared -fPIC -nostdlib -fuse-ld=lld -Wl,-N,-Bsymbolic,--apply-dynamic-relocs -o "$1/libjvm" -xc - <<-'C'
	static char is_set;
	static struct { const char *name; char *value; } rows[2] = { { "PreserveFramePointer", &is_set } };
	static long queue[] = { 4096, 256 };
	static void *flags = rows, *code = queue;
	static struct { const char *type, *name; long offset; void *address; } fields[6] = {
		{ "JVMFlag", "flags", 0, &flags }, { "JVMFlag", "_name", 0 }, { "JVMFlag", "_addr", 8 },
		{ "AbstractInterpreter", "_code", 0, &code }, { "StubQueue", "_queue_end", 8 } };
	static struct { const char *name; long size; } types[2] = { { "JVMFlag", 16 } };
	void *gHotSpotVMStructs = fields, *gHotSpotVMTypes = types;
	long gHotSpotVMStructEntryArrayStride = 32, gHotSpotVMStructEntryFieldNameOffset = 8,
		gHotSpotVMStructEntryOffsetOffset = 16, gHotSpotVMStructEntryAddressOffset = 24,
		gHotSpotVMTypeEntryArrayStride = 16, gHotSpotVMTypeEntrySizeOffset = 8;
C
