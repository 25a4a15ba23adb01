#!/usr/bin/env bats
# From an address in a file to its names, without a recording.

load ../lib/helpers
load ../lib/debug_files

SYMBOLIZE=$ROOT/build/symbolize

# two_units NAME COMPILER [FLAG...]
two_units() {
	local part
	for part in one two; do
		"${@:2}" -O2 -g -DPART=$part -c "$WORKLOADS/templates.cc" -o "$BIN/$1-$part.o" &
	done
	wait
	"${@:2}" -O2 -g "$BIN/$1-one.o" "$BIN/$1-two.o" -o "$BIN/$1"
}

setup_file() {
	make -s -C "$ROOT" build/symbolize
	two_units gcc g++
	two_units clang clang++
	compile_workload --as edges.so edges -g -shared -fPIC
}

agrees() {
	run -0 "$ROOT/tools/symbols/compare.py" --symbolize "$SYMBOLIZE" "$@"
	assert_matches "$output" '^[0-9]+ equal[^;]*; [1-9][0-9]{2,} with inlined calls$'
}

# address_of FILE SYMBOL [OFFSET]
address_of() {
	printf '%x\n' $((0x$(llvm-nm "$1" | awk -v name="$2" '$3 == name { print $1 }') + ${3:-0}))
}

# names_at FILE ADDRESS: the chain from the function inwards, joined by semicolons.
names_at() {
	"$SYMBOLIZE" "$1" <<<"$2" 2>note | awk 'NF && NR % 2 { chain = $0 (chain ? ";" chain : "") } END { print chain }'
}

# The address in a build of edges.c from which burn is called.
call_in() {
	llvm-objdump -d --disassemble-symbols=hidden "$1" | awk '/(call|bl).*<burn/ { sub(":", "", $1); print $1 }'
}

@test "10,000 addresses of gcc's code agree with llvm-symbolizer" {
	agrees "$BIN/gcc"
}

@test "10,000 addresses of clang's code, which has no .debug_aranges, agree with llvm-symbolizer" {
	refute_matches "$(readelf -S "$BIN/clang")" debug_aranges
	agrees "$BIN/clang"
}

@test "compressed DWARF gives the same answers" {
	for kind in zlib zlib-gnu zstd; do
		objcopy --compress-debug-sections=$kind "$BIN/gcc" packed
		agrees packed --reference "$BIN/gcc" --count 500
	done
}

@test "DWARF that dwz has shared out gives the same answers, and without the shared file a note" {
	require_command dwz
	for form in "" --dwarf-5; do
		cp "$BIN/gcc" one
		cp "$BIN/gcc" two
		dwz $form -m shared.debug one two
		agrees one --reference "$BIN/gcc" --count 500
	done
	rm shared.debug
	llvm-nm one | awk '$2 ~ /^[tTW]$/ { print $1 }' | "$SYMBOLIZE" one >names 2>note
	assert_matches "$(<names)" 'two::fill'
	assert_matches "$(<note)" 'dwz file was not found'
}

@test "split DWARF is read from .dwo files and from a package" {
	for flags in "g++ -gdwarf-4" "clang++ -gdwarf-5"; do
		# shellcheck disable=SC2086
		two_units split $flags -gsplit-dwarf
		agrees "$BIN/split" --count 500
		llvm-dwp -e "$BIN/split" -o "$BIN/split.dwp"
		rm "$BIN"/*.dwo
		agrees "$BIN/split" --count 500
		rm "$BIN/split.dwp"
	done
}

@test "a FIFO in place of a .dwo file is not opened: the function keeps its name, and a note says what is missing" {
	gcc -O2 -g -gsplit-dwarf -shared -fPIC "$WORKLOADS/edges.c" -o split.so
	assert_equal "$(names_at split.so "$(call_in split.so)")" 'hidden;outer;inner'
	dwo=$(echo ./*.dwo)
	rm "$dwo"
	mkfifo "$dwo"
	assert_equal "$(names_at split.so "$(call_in split.so)")" hidden
	assert_matches "$(<note)" '\.dwo files were not found'
}

@test "an alias gives way to the public name" {
	assert_equal "$(names_at "$BIN/edges.so" "$(address_of "$BIN/edges.so" __do)")" exported
}

@test "a function that is inlined into itself keeps its public name" {
	cat >itself.c <<-'END'
		extern void first(int), second(int);
		void __do_it(int n) { if (n) { first(n); __do_it(n - 1); second(n); } }
		extern void do_it(int) __attribute__((alias("__do_it")));
	END
	gcc -O3 -g -shared -fPIC -fno-semantic-interposition itself.c -o itself.so
	for ((offset = 0; offset < 200; offset += 8)); do
		names_at itself.so "$(address_of itself.so do_it "$offset")"
	done >chains
	assert_matches "$(<chains)" 'do_it;do_it'
	refute_matches "$(<chains)" __do_it
}

@test "no symbol names the code after it" {
	objcopy --strip-all "$BIN/edges.so" stripped.so
	assert_equal "$(names_at stripped.so "$(call_in "$BIN/edges.so")")" '??'
	assert_matches "$(<note)" 'is stripped'
	for file in "$BIN/edges.so" stripped.so; do
		assert_equal "$(names_at "$file" "$(address_of "$BIN/edges.so" unsized 15)")" unsized
		assert_equal "$(names_at "$file" "$(address_of "$BIN/edges.so" unsized 16)")" '??'
		assert_equal "$(names_at "$file" "$(address_of "$BIN/edges.so" unsized 40)")" '??'
	done
	assert_equal "$(names_at "$BIN/edges.so" "$(address_of "$BIN/edges.so" bare_label 8)")" bare_label
	assert_equal "$(names_at stripped.so "$(address_of "$BIN/edges.so" bare_label 8)")" '??'
}

@test "a file without section headers keeps its exported names" {
	llvm-objcopy --strip-sections "$BIN/edges.so" bare.so
	assert_equal "$(names_at bare.so "$(address_of "$BIN/edges.so" exported 1)")" exported
}

# stubs_are_named COMPILER [FLAG...]: at the start of each stub that through_plt calls, and inside it.
stubs_are_named() {
	local target names=
	"$@" -O2 -shared -fPIC "$WORKLOADS/edges.c" -o stubs.so
	llvm-strip stubs.so -o stripped.so
	for target in $(llvm-objdump -d --disassemble-symbols=through_plt stubs.so | sed -nE 's/.*\s(callq|bl)\s+(0x[0-9a-f]+).*/\2/p'); do
		names+=" $(names_at stripped.so "$target") $(names_at stripped.so "$(printf %x $((target + 5)))")"
	done
	assert_equal "$names" ' strlen@plt strlen@plt getenv@plt getenv@plt'
}

@test "PLT stubs are named, whichever linker made them" {
	require_command ld.gold ld.lld ld.mold
	for linker in bfd gold lld mold; do
		stubs_are_named gcc -fuse-ld=$linker
	done
}

@test "PLT stubs with branch protection are named" {
	require_arch x86_64
	require_command aarch64-linux-gnu-gcc
	stubs_are_named gcc -fcf-protection -Wl,-z,ibtplt
	stubs_are_named aarch64-linux-gnu-gcc
	stubs_are_named aarch64-linux-gnu-gcc -mbranch-protection=standard -Wl,-z,force-bti,-z,pac-plt
}

@test "a debuglink is followed, and verified by build id or else by checksum" {
	for id in sha1 none; do
		compile_workload --as $id.so edges -g -shared -fPIC -Wl,--build-id=$id
		compile_workload --as other.so edges -g -O1 -shared -fPIC -Wl,--build-id=$id
		split_with_link "$BIN/$id.so" stripped.so .debug/edges.debug
		assert_equal "$(names_at stripped.so "$(call_in "$BIN/$id.so")")" 'hidden;outer;inner'
		objcopy --only-keep-debug "$BIN/other.so" .debug/edges.debug
		assert_equal "$(names_at stripped.so "$(call_in "$BIN/$id.so")")" '??'
		assert_matches "$(<note)" 'another build'
	done
}

# twin NAME [FLAG...]: a build of edges.c with a fixed build id, and its debug file.
twin() {
	gcc -O2 -g -shared -fPIC -Wl,--build-id=0x0123456789abcdef "${@:2}" "$WORKLOADS/edges.c" -o "$1.so"
	objcopy --only-keep-debug "$1.so" "$1.debug"
}

@test "of two debug files with one build id, the link's checksum picks the right one, whatever their size" {
	twin own
	twin other -Dhidden=hiddem
	objcopy --compress-debug-sections other.debug
	mkdir .debug
	for size in 0 65M; do
		truncate -s ">$size" own.debug other.debug
		cp own.debug .debug/edges.debug
		cp other.debug edges.debug
		objcopy --strip-all --add-gnu-debuglink=.debug/edges.debug own.so stripped.so
		assert_equal "$(names_at stripped.so "$(call_in own.so)")" 'hidden;outer;inner'
	done
}

@test "a build id is not enough if the layout, the code or the checksum disagrees" {
	twin own
	twin renamed -Dhidden=hiddem
	twin moved -falign-functions=256
	objcopy --compress-debug-sections moved.debug
	objcopy -O binary --only-section=.text own.so text
	head -c "$(stat -c %s text)" /dev/zero >zeros
	objcopy --update-section .text=zeros own.so patched.debug
	split_with_link own.so stripped.so edges.debug
	for other in renamed moved patched; do
		cp $other.debug edges.debug
		assert_equal "$other $(names_at stripped.so "$(call_in own.so)")" "$other ??"
		assert_matches "$(<note)" 'another build'
	done
}

@test "a twin whose sections all have the same size is known by the bounds of its functions" {
	local short='static void shorter(void) { out(); }' long='static void longer(void) { out(); out(); out(); }'
	local rest='void use(void) { shorter(); longer(); }' name
	echo "void out(void); $short $long $rest" >own.c
	echo "void out(void); $long $short $rest" >other.c
	for name in own other; do
		gcc -g -shared -fPIC -Wl,--build-id=0x0123456789abcdef $name.c -o $name.so
	done
	split_with_link own.so stripped.so app.debug
	# Compressed, so that the link's checksum cannot decide.
	objcopy --only-keep-debug --compress-debug-sections own.so app.debug
	assert_equal "$(names_at stripped.so "$(address_of own.so shorter)")" shorter
	objcopy --only-keep-debug --compress-debug-sections other.so app.debug
	assert_equal "$(names_at stripped.so "$(address_of own.so shorter)")" '??'
	assert_matches "$(<note)" 'another build'
}

@test "a debug file that was compressed after it was linked, or an unstripped copy, still serves" {
	split_with_link "$BIN/edges.so" stripped.so edges.debug
	objcopy --compress-debug-sections edges.debug
	assert_equal "$(names_at stripped.so "$(call_in "$BIN/edges.so")")" 'hidden;outer;inner'
	cp "$BIN/edges.so" edges.debug
	assert_equal "$(names_at stripped.so "$(call_in "$BIN/edges.so")")" 'hidden;outer;inner'
}

@test "MiniDebugInfo is merged with the exported names" {
	split_debug "$BIN/edges.so" stripped.so mini
	objcopy --strip-all --keep-symbol=hidden mini
	xz mini
	objcopy --add-section .gnu_debugdata=mini.xz stripped.so
	assert_equal "$(names_at stripped.so "$(call_in "$BIN/edges.so")")" hidden
	assert_equal "$(names_at stripped.so "$(address_of "$BIN/edges.so" exported)")" exported
}

@test "of 2 GB of DWARF, only the unit that is needed is read" {
	python3 - "$BIN/edges.so" <<-'PYTHON'
		import struct, sys
		data = bytearray(open(sys.argv[1], "rb").read())
		table, = struct.unpack_from("<Q", data, 40)
		count, names_at = struct.unpack_from("<HH", data, 60)
		names, = struct.unpack_from("<Q", data, table + 64 * names_at + 24)
		for at in range(table, table + 64 * count, 64):
		    if data.startswith(b".debug_info\0", names + struct.unpack_from("<I", data, at)[0]):
		        struct.pack_into("<Q", data, at + 32, 2 << 30)
		open("huge.so", "wb").write(data)
	PYTHON
	truncate -s 3G huge.so
	command time -o peak -f %M "$SYMBOLIZE" huge.so <<<"$(call_in "$BIN/edges.so")" >names
	assert_matches "$(<names)" "^inner.*edges.c:$(line_of inner).*hidden.*edges.c:$(line_of hidden)"
	assert_between "$(<peak)" 0 30000 "the peak in KB"
}

@test "a line table with very many files in a very long folder costs no memory" {
	for kind in version-4 defined version-5; do
		python3 - "$kind" >table <<-'PYTHON'
			import struct, sys
			many, folder = 16000, b"/" + b"x" * 60000 + b"\0"
			count, file = bytes([many & 127 | 128, many >> 7]), b"f\0\1\0\0"
			version, lists, program = {
			    "version-4": (b"\4\0", folder + b"\0" + file * many + b"\0", b""),
			    "defined": (b"\4\0", folder + b"\0\0", (b"\0\6\3" + file) * many),
			    "version-5": (b"\5\0\10\0", b"\1\1\10\1" + folder + b"\2\1\10\2\13" + count + b"f\0\0" * many, b""),
			}[sys.argv[1]]
			header = bytes([1, 1, 1, 251, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1]) + lists
			table = version + struct.pack("<I", len(header)) + header + program + b"\0\1\1"
			sys.stdout.buffer.write(struct.pack("<I", len(table)) + table)
		PYTHON
		objcopy --update-section .debug_line=table "$BIN/edges.so" greedy.so
		command time -o peak -f %M "$SYMBOLIZE" greedy.so <<<"$(call_in "$BIN/edges.so")" >names
		assert_matches "$(<names)" '^inner.*hidden'
		assert_between "$(<peak)" 0 30000 "the peak in KB for $kind"
	done
}
