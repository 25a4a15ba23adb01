# shellcheck shell=bash
# Real containers for a test, on a "host" of its own: new pid and mount namespaces, with the runtimes' state in
# memory. When that host's first process ends, so does everything in it. Cgroups are made below the test's own.

FOREVER=600000
# shellcheck disable=SC2034 # for the suites
ROOTED=';_start;.*;main;'
# In a guest the containers mostly sleep, or they would take the one slow CPU from the test.
REST=$((${EBPROF_GUEST:-0} * 70))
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
	ON_HOST=(nsenter -t "$HOST" -p -m --root --wd)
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
	[[ ! -d image-$1 ]] || return 0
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
	jq -n --arg cgroup "$TAG-$1" --arg ms "$3" --arg rest "$REST" '{
		ociVersion: "1.0.2",
		root: {path: "rootfs"},
		process: {user: {uid: 0, gid: 0}, args: ["/app", $ms, $rest], cwd: "/", env: ["PATH=/usr/bin:/busybox"]},
		mounts: [{destination: "/proc", type: "proc", source: "proc"},
			{destination: "/dev", type: "tmpfs", source: "tmpfs", options: ["mode=1777"]}],
		linux: {cgroupsPath: $cgroup, namespaces: [{type: "pid"}, {type: "mount"}, {type: "cgroup"}]}
	} | '"${4:-.}" >"$1/config.json"
}

# start_container NAME WORKLOAD [JQ FILTER]: returns once its program is running.
start_container() {
	make_bundle "$1" "$2" "$FOREVER" "${3:-}"
	on_host runc run -d --pid-file "$PWD/$1.pid" -b "$1" "$1" </dev/null >"$1.log" 2>&1 3>&- || fail "$(cat "$1.log")"
	wait_until on_host test -e "/proc/$(container_pid "$1")/root/dev/ready"
}

container_pid() {
	cat "$1.pid"
}

least_capabilities() {
	printf '%s\n' "${LEAST_CAPABILITIES[@]}"
	# Debian's and Ubuntu's kernels want this one too at their own, stricter levels.
	(($(</proc/sys/kernel/perf_event_paranoid) <= 2)) || echo SYS_ADMIN
	# There, BPF's memory counts as locked, so ebprof must raise that limit.
	[[ $(uname -r) != 5.10.* ]] || echo SYS_RESOURCE
}

# in_profiler_container host|own COMMAND...: runs it with the least capabilities, in the host's pid namespace or
# its own. It sees the programs under /usr, /ebprof, and /app, but none of the runtimes' state.
in_profiler_container() {
	[[ -d profiler ]] || make_bundle profiler alpha 0
	[[ -e profiler.json ]] || mv profiler/config.json profiler.json
	jq --arg pids "$1" --arg ebprof "$EBPROF" --arg busybox "${EBPROF_GUEST:+/busybox}" \
		--arg capabilities "$(least_capabilities)" --arg arguments "$(printf '%s\n' "${@:2}")" '
		def bind($from; $to): {source: $from, destination: $to, type: "bind", options: ["rbind", "ro"]};
		.process.args = ($arguments / "\n")
		| .process.capabilities = ($capabilities / "\n" | map("CAP_" + .)
			| {bounding: ., effective: ., permitted: .})
		| .mounts += [bind("/usr"; "/usr"), bind($ebprof; "/ebprof"), ($busybox | select(. != "") | bind(.; .)),
			{destination: "/sys", type: "sysfs", source: "sysfs", options: ["ro"]},
			{destination: "/sys/fs/cgroup", type: "cgroup", source: "cgroup", options: ["ro"]}]
		| .linux.namespaces |= map(select(.type != "pid" or $pids == "own"))' profiler.json >profiler/config.json
	on_host runc run -b profiler profiler
}

host_podman() {
	on_host podman --cgroup-manager cgroupfs --events-backend none --runtime runc "$@"
}

# start_podman_container NAME WORKLOAD [OPTION...]: prints its id.
start_podman_container() {
	make_image "$2"
	tar -c -C "image-$2" . | host_podman import -q - "$2" >/dev/null
	host_podman run -d --name "$1" --network none --cgroups no-conmon --cgroup-parent "$TAG" \
		--ulimit nofile=1024:1024 --ulimit nproc=1024:1024 "${@:3}" "$2" /app "$FOREVER" "$REST" 3>&-
}

# figure PROFILE CONTAINER FIELD: from a saved profile.
figure() {
	jq -r --arg name "$2" --arg field "$3" '.meta.ebprof.containers[] | select(.name == $name)[$field]' "$1"
}
