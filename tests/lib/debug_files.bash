# shellcheck shell=bash
# What the suites about names share: ways to take a program's debug information apart.

build_id_of() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# split_debug FILE STRIPPED DEBUG: STRIPPED has neither symbols nor a link.
split_debug() {
	mkdir -p "$(dirname "$2")" "$(dirname "$3")"
	objcopy --only-keep-debug "$1" "$3"
	objcopy --strip-all "$1" "$2"
}

# split_with_link FILE STRIPPED DEBUG
split_with_link() {
	split_debug "$@"
	objcopy --add-gnu-debuglink="$3" "$2"
}

# by_build_id FILE FOLDER: the path of FILE's debug file below a debug folder.
by_build_id() {
	local id
	id=$(build_id_of "$1")
	echo "$2/.build-id/${id:0:2}/${id:2}.debug"
}

# line_of FUNCTION: the line of edges.c at which it calls the next one.
line_of() {
	grep -n "the line of $1 " "$WORKLOADS/edges.c" | cut -d: -f1
}
