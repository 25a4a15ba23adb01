#!/usr/bin/env bats
# What a user installs: make install, the .deb, the static binary, the man page and the completions.

load ../lib/helpers
load ../lib/recording

in_checkout() {
	make -s -C "$ROOT" BUILD="${BUILD:-build}" "$@"
}

setup_file() {
	compile_workload split
	export TREE=$BATS_FILE_TMPDIR/tree
	export SHARE=$TREE/opt/x/share
	in_checkout install DESTDIR="$TREE" PREFIX=/opt/x
}

commands() {
	echo record report annotate diff view top doctor
}

# The long flags in a command's --help-all.
flags_of() {
	"$EBPROF" "$1" --help-all | grep -oP '^ +(-\w, )?\K--[a-z-]+'
}

assert_main_job() {
	require_root
	EBPROF=$1 record -F "$FINE_HZ" -- "$BIN/split" 1500
	assert_split "split;$ENTRY"
}

@test "the installed program does the main job, and uninstall removes all that install put" {
	in_checkout install DESTDIR="$PWD/a tree"
	assert_main_job "$PWD/a tree/usr/local/bin/ebprof"
	in_checkout uninstall DESTDIR="$PWD/a tree"
	assert_equal "$(find 'a tree' -type f)" ''
}

@test "the .deb names its libraries, and its program does the main job" {
	require_command dpkg-shlibdeps
	in_checkout deb
	read -r _ version _ < <("$EBPROF" --version)
	deb=$(cd "$ROOT" && realpath "${BUILD:-build}/ebprof_${version}_$(dpkg --print-architecture).deb")
	assert_matches "$(dpkg-deb -f "$deb" Depends)" 'libbpf.*libdw'
	dpkg-deb -x "$deb" unpacked
	[ -s unpacked/usr/share/man/man1/ebprof.1.gz ]
	assert_main_job unpacked/usr/bin/ebprof
}

@test "the static binary is at most 5 MB, and does the main job in a guest that has only busybox" {
	require_command qemu-system-x86_64
	in_checkout static
	static=$(cd "$ROOT" && realpath "${BUILD:-build}/ebprof-static")
	assert_between "$(stat -c %s "$static")" 1 5000000 "the size"
	run "$ROOT/tools/vm" --bare --steady --ebprof "$static" --workload 'split -static' -- \
		sh -c "cd /tmp && ebprof -F $FINE_HZ --no-inline -o out.folded -- /workloads/split 2000 2>log && cat out.folded"
	((status != 77)) || skip "$output"
	assert_equal "$status" 0
	echo "$output" >out.folded
	assert_split "split;$ENTRY"
}

@test "the static binary passes its self-test, and reads debug sections that zstd has compressed" {
	require_root
	in_checkout static
	static=$(cd "$ROOT" && realpath "${BUILD:-build}/ebprof-static")
	run "$static" doctor
	assert_matches "$output" 'self-test .* (9[0-9]|100)% with the exact stack'
	"$ROOT/tools/compile-workload" . split -g -Wl,--compress-debug-sections=zstd
	"$static" --lines -o out.folded -- ./split 100
	assert_stack out.folded 'split[.]c:[0-9]+'
}

@test "the static binary says that it cannot push or use debuginfod, and asks for no library" {
	require_root
	in_checkout static
	static=$(cd "$ROOT" && realpath "${BUILD:-build}/ebprof-static")
	run -1 "$static" --push http://127.0.0.1:1 -- true
	assert_matches "$output" 'the static binary cannot push'
	refute_matches "$output" 'install'
	DEBUGINFOD_URLS=http://127.0.0.1:1 run -1 "$static" --debuginfod -- true
	assert_matches "$output" 'the static binary cannot use debuginfod'
	refute_matches "$output" 'install'
}

@test "the BPF program of a newer clang passes the verifier, in all its parts" {
	require_command clang-19
	mkdir build
	(cd "$ROOT" && cp -a "${BUILD:-build}"/{user,.packages-found} "$OLDPWD/build")
	in_checkout BUILD="$PWD/build" CLANG=clang-19
	assert_main_job "$PWD/build/ebprof"
	build/ebprof --wall --wakers -o wall.folded -- sleep 0.2
	assert_stack wall.folded 'nanosleep.*\[sleeping\]'
}

@test "a build without its packages names them for apt and dnf" {
	run -2 in_checkout BUILD="$PWD/build" CLANG=no-such-clang CPPFLAGS=-nostdinc
	assert_matches "$output" 'apt-get install .*clang .*libbpf-dev.*dnf install .*clang .*libbpf-devel'
}

@test "a build with an old libbpf says so, and names the way round" {
	mkdir bpf
	echo '#define LIBBPF_MAJOR_VERSION 0' >bpf/libbpf.h
	run -2 in_checkout BUILD="$PWD/build" CPPFLAGS="-I$PWD"
	assert_matches "$output" 'libbpf is older than 1.0.*make static'
}

@test "the man page renders without warnings, and has every flag of --help-all" {
	require_command man
	LC_ALL=C MANWIDTH=130 man --warnings -l "$SHARE/man/man1/ebprof.1" >page 2>warnings
	assert_equal "$(<warnings)" ''
	for command in $(commands); do
		flags=$(flags_of "$command")
		for flag in $flags; do
			grep -qw -- "$flag" page || fail "$flag is missing"
		done
	done
}

# bash_offers WORD...: the completions of the last word.
bash_offers() {
	local COMP_WORDS=(ebprof "$@") COMP_CWORD=$# COMPREPLY=()
	# shellcheck disable=SC1091 # generated
	source "$SHARE/bash-completion/completions/ebprof"
	_ebprof ebprof "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
	echo "${COMPREPLY[*]}"
}

@test "bash completes commands, every flag, formats and files" {
	touch 'saved one.json.gz'
	assert_equal "$(bash_offers '')" "$(commands)"
	assert_equal "$(bash_offers --group-b)" --group-by
	assert_equal "$(bash_offers report -f fol)" folded
	assert_equal "$(bash_offers report sav)" 'saved one.json.gz'
	assert_equal "$(bash_offers -d '')" ''
	for command in $(commands); do
		offered=" $(bash_offers "$command" --) "
		flags=$(flags_of "$command")
		for flag in $flags; do assert_matches "$offered" " $flag "; done
	done
}

fish_offers() {
	HOME=$PWD fish -c "source '$SHARE/fish/vendor_completions.d/ebprof.fish'; complete -C 'ebprof $1'" | cut -f 1
}

@test "fish completes commands, flags and formats" {
	require_command fish
	export PATH=$TREE/opt/x/bin:$PATH
	assert_equal "$(fish_offers doc)" doctor
	assert_equal "$(fish_offers --group-b)" --group-by
	assert_equal "$(fish_offers 'report -f fol')" folded
	assert_equal "$(fish_offers 'doctor --group-b')" ''
}

# Types the text and a tab at an interactive zsh, and prints the line that results.
zsh_completes() {
	timeout 60 zsh -f -s "$SHARE/zsh/site-functions" "$1" <<-'END'
		zmodload zsh/zpty
		TERM=dumb zpty shell zsh -fi
		zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; ebprof() { print -r \"<\$*>\" >line }"
		zpty -w shell "ebprof $2"$'\t'
		zpty -w shell exit
		zpty -r shell >/dev/null
		cat line
	END
}

@test "zsh completes commands, flags and formats" {
	require_command zsh
	assert_equal "$(zsh_completes doc)" '<doctor>'
	assert_equal "$(zsh_completes --group-b)" '<--group-by>'
	assert_equal "$(zsh_completes 'report -f fol')" '<report -f folded>'
}
