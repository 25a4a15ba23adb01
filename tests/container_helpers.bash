# shellcheck shell=bash
# Real containers for a test, on a "host" of its own: new pid and mount namespaces, with the runtimes' state in
# memory. When that host's first process ends, so does everything in it. Cgroups are made below the test's own.

FOREVER=600000
LEAST_CAPABILITIES=(BPF PERFMON SYS_PTRACE DAC_READ_SEARCH CHECKPOINT_RESTORE SYSLOG)

start_host() {
	TAG=ebprof-test-$BASHPID
	mkdir space
	# shellcheck disable=SC2016
	start_background unshare -pf --mount-proc --kill-child bash -c '
		for folder in /run /dev/shm /var/lib "$PWD/space"; do
			mkdir -p "$folder" && mount -t tmpfs none "$folder" || exit
		done
		touch host-is-up
		while :; do sleep 600; done'
	wait_until test -e host-is-up
	HOST=$(xargs <"/proc/$PID/task/$PID/children")
	ON_HOST=(nsenter -t "$HOST" -p -m --wd)
}

on_host() {
	"${ON_HOST[@]}" "$@"
}

remove_test_cgroups() {
	! find /sys/fs/cgroup -depth -type d -path "*/$TAG*" -exec rmdir {} \; 2>&1 | grep -q .
}

stop_host() {
	stop_background
	[[ -z ${TAG:-} ]] || wait_until remove_test_cgroups
}

# make_image WORKLOAD: a root in image-WORKLOAD, with that program as /app and the C library.
make_image() {
	local library
	mkdir -p "image-$1/lib"
	ln -sfn lib "image-$1/lib64"
	cp "$BIN/$1" "image-$1/app"
	awk '/\/(libc\.so|ld-linux)/ && !seen[$NF]++ { print $NF }' "/proc/$$/maps" | while read -r library; do
		cp "$library" "image-$1/lib/"
	done
}

# make_bundle NAME WORKLOAD MILLISECONDS [JQ FILTER]: for runc, on an overlay, in the cgroup $TAG-NAME.
make_bundle() {
	make_image "$2"
	mkdir -p "$1/rootfs"
	on_host mkdir "space/$1-upper" "space/$1-work"
	on_host mount -t overlay overlay "$PWD/$1/rootfs" \
		-o "lowerdir=$PWD/image-$2,upperdir=$PWD/space/$1-upper,workdir=$PWD/space/$1-work"
	jq -n --arg cgroup "$TAG-$1" --arg ms "$3" '{
		ociVersion: "1.0.2",
		root: {path: "rootfs"},
		process: {user: {uid: 0, gid: 0}, args: ["/app", $ms], cwd: "/", env: ["PATH=/usr/bin:/busybox"]},
		mounts: [{destination: "/proc", type: "proc", source: "proc"},
			{destination: "/dev", type: "tmpfs", source: "tmpfs", options: ["mode=1777"]}],
		linux: {cgroupsPath: $cgroup, namespaces: [{type: "pid"}, {type: "mount"}, {type: "cgroup"}]}
	} | '"${4:-.}" >"$1/config.json"
}

# start_container NAME WORKLOAD [JQ FILTER]: returns once its program is running.
start_container() {
	make_bundle "$1" "$2" "$FOREVER" "${3:-}"
	on_host runc run -d -b "$1" "$1" </dev/null >"$1.log" 2>&1 3>&- || fail "$(cat "$1.log")"
	wait_until on_host test -e "/proc/$(container_pid "$1")/root/dev/ready"
}

container_pid() {
	on_host runc state "$1" | jq .pid
}

least_capabilities() {
	printf '%s\n' "${LEAST_CAPABILITIES[@]}"
	# Debian's and Ubuntu's kernels want this one too at their own, stricter levels.
	(($(</proc/sys/kernel/perf_event_paranoid) <= 2)) || echo SYS_ADMIN
}

# in_profiler_container host|own COMMAND...: runs it with the least capabilities, in the host's pid namespace or
# its own. It sees the programs under /usr, /ebprof, and /app, but none of the runtimes' state.
in_profiler_container() {
	make_bundle profiler alpha 0
	least_capabilities | jq -R '"CAP_" + .' | jq -s . >capabilities.json
	printf '%s\n' "${@:2}" | jq -R . | jq -s . >arguments.json
	jq --arg pids "$1" --arg ebprof "$EBPROF" --arg busybox "${EBPROF_GUEST:+/busybox}" \
		--slurpfile capabilities capabilities.json --slurpfile arguments arguments.json '
		def bind($from; $to): {source: $from, destination: $to, type: "bind", options: ["rbind", "ro"]};
		.process.args = $arguments[0]
		| .process.capabilities = ($capabilities[0] | {bounding: ., effective: ., permitted: .})
		| .mounts += [bind("/usr"; "/usr"), bind($ebprof; "/ebprof"), ($busybox | select(. != "") | bind(.; .)),
			{destination: "/sys", type: "sysfs", source: "sysfs", options: ["ro"]},
			{destination: "/sys/fs/cgroup", type: "cgroup", source: "cgroup", options: ["ro"]}]
		| .linux.namespaces |= map(select(.type != "pid" or $pids == "own"))' profiler/config.json >config.json
	mv config.json profiler
	on_host runc run -b profiler profiler
}

# figure PROFILE CONTAINER FIELD: from a saved profile.
figure() {
	jq -r --arg name "$2" --arg field "$3" '.meta.ebprof.containers[] | select(.name == $name)[$field]' "$1"
}
