#!/usr/bin/env bats
# What a user installs: make install, the .deb, the static binary, the man page and the completions.
# shellcheck disable=SC2030,SC2031 # each case sets its own variables

load ../lib/helpers
load ../lib/verifier
load ../lib/recording
load ../lib/container_helpers
load ../lib/push

in_checkout() {
	make -s -C "$ROOT" BUILD="${BUILD:-build}" "$@"
}

setup_file() {
	compile_workload split
	export TREE=$BATS_FILE_TMPDIR/tree
	export SHARE=$TREE/opt/x/share
	in_checkout install DESTDIR="$TREE" PREFIX=/opt/x
}

teardown() {
	stop_host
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

@test "the static binary says that it cannot use debuginfod, and asks for no library" {
	require_root
	in_checkout static
	static=$(cd "$ROOT" && realpath "${BUILD:-build}/ebprof-static")
	DEBUGINFOD_URLS=http://127.0.0.1:1 run -1 "$static" --debuginfod -- true
	assert_matches "$output" 'the static binary cannot use debuginfod'
	refute_matches "$output" 'install'
}

@test "the static binary pushes over HTTP and HTTPS, by host name and through a proxy, and verifies certificates" {
	require_root
	forget_push_variables
	in_checkout static
	EBPROF=$(cd "$ROOT" && realpath "${BUILD:-build}/ebprof-static")
	check_http_client
	all_proxy=socks5://me:s3cret@proxy.test run -1 push_briefly --push "http://$SERVER"
	assert_matches "$output" 'all_proxy is not of the form http://HOST:PORT'
	refute_matches "$output" s3cret
	run -1 push_briefly --push "https://$SERVER" --push-ca resolv.conf
	assert_matches "$output" 'cannot read PEM certificates from resolv.conf'
}

# bats test_tags=test-all
@test "the static binary passes the other tests of pushing" {
	require_root
	in_checkout static
	EBPROF=$(cd "$ROOT" && realpath "${BUILD:-build}/ebprof-static") bats "$ROOT/tests/e2e/push.bats" 3>&-
}

@test "the Containerfile's image needs no base, and pushes over HTTPS with its own authorities" {
	require_root
	require_command podman runc
	forget_push_variables
	compile_workload --as split-static split -static
	make_certificate server DNS:pyroscope.test
	in_checkout image IMAGE="$PWD/image" AUTHORITIES="/usr/share/ca-certificates/mozilla/*.crt $PWD/ca.pem"
	# A static glibc must not try to load these modules.
	echo 'hosts: mymachines resolve [!UNAVAIL=return] myhostname' >nsswitch.conf
	start_host
	start_server pyroscope got --tls server.pem
	host_podman build -q --pull-never -f "$ROOT/tools/deploy/Containerfile" -t ebprof image
	run host_podman run --rm --privileged --read-only --network host --cgroups no-conmon --cgroup-parent "$TAG" --pull never \
		--ulimit nofile=1024:1024 --ulimit nproc=1024:1024 --add-host pyroscope.test:127.0.0.1 \
		-v "$BIN/split-static:/split:ro" -v "$PWD/nsswitch.conf:/etc/nsswitch.conf:ro" \
		ebprof --push "https://pyroscope.test:$PORT" -- /split 100
	assert_matches "$output" 'pushed 1 window, dropped 0'
	assert_equal "$status" 0
	assert_stack got/samples.folded ';_start;.*;main;'
}

@test "--version names the commit beside its output, and a new commit compiles one file" {
	mkdir build
	(cd "$ROOT" && cp -a "${BUILD:-build}"/{user,bpf,.packages-found} "$OLDPWD/build")
	run -0 make -C "$ROOT" BUILD="$PWD/build" COMMIT=0123abc
	assert_equal "$(grep -E '^  (CC|BPF) ' <<<"$output")" "  CC $PWD/build/user/cli/main.o"
	run -0 --separate-stderr build/ebprof --version
	assert_matches "$output" '^ebprof [0-9.]+$'
	# shellcheck disable=SC2154 # run sets it
	assert_equal "$stderr" 'ebprof: built from commit 0123abc'
	run -0 make -C "$ROOT" BUILD="$PWD/build" COMMIT=0123abc
	refute_matches "$output" LINK
}

# bats test_tags=test-all
@test "make dist has both static binaries, the .deb, a spec that builds, and their checksums" {
	require_command rpmbuild qemu-system-aarch64
	in_checkout dist
	read -r _ version _ < <("$EBPROF" --version)
	dist=$(cd "$ROOT" && realpath "${BUILD:-build}/dist")
	assert_equal "$(cd "$dist" && LC_ALL=C sha256sum -c SHA256SUMS | LC_ALL=C sort | xargs)" \
		"$(printf '%s: OK\n' "ebprof-$version"{-aarch64,-x86_64,.tar.gz} ebprof.spec "ebprof_${version}_amd64.deb" | xargs)"
	assert_between "$(stat -c %s "$dist/ebprof-$version-aarch64")" 1 5000000 "the size for arm64"
	assert_main_job "$dist/ebprof-$version-x86_64"
	run -0 "$ROOT/tools/vm" -k arm64 --bare --ebprof "$dist/ebprof-$version-aarch64" --workload 'split -static' -- \
		ebprof -U -o - -- /workloads/split 500
	assert_matches "$output" ';main;'
	# Debian's package database is not rpm's, so the spec's requirements cannot be checked here.
	rpmbuild --quiet --nodeps -bb --define "_topdir $PWD/rpm" --define "_sourcedir $dist" --dbpath "$PWD/rpm/db" "$dist/ebprof.spec"
	rpm2cpio rpm/RPMS/x86_64/ebprof-"$version"-1.x86_64.rpm | cpio -id --quiet
	assert_equal "$(usr/bin/ebprof --version 2>&1)" "$("$dist/ebprof-$version-x86_64" --version 2>&1)"
	assert_main_job usr/bin/ebprof
}

build_with_newer_clang() {
	require_command clang-19
	mkdir build
	(cd "$ROOT" && cp -a "${BUILD:-build}"/{user,.packages-found} "$OLDPWD/build")
	in_checkout BUILD="$PWD/build" CLANG=clang-19
}

@test "the BPF program of a newer clang passes the verifier, in all its parts" {
	build_with_newer_clang
	run -0 build/ebprof doctor
	assert_everything_loads "$output"
	assert_main_job "$PWD/build/ebprof"
	build/ebprof --wall --wakers -o wall.folded -- sleep 0.2
	assert_stack wall.folded 'nanosleep.*\[sleeping\]'
}

# bats test_tags=test-all
@test "the same on Linux 5.10" {
	build_with_newer_clang
	run -0 "$ROOT/tools/vm" -k 5.10 --steady --ebprof "$PWD/build/ebprof" -- ebprof doctor
	assert_everything_loads "$output"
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
