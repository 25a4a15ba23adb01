#!/usr/bin/env bats
# Containers and cgroups as targets and in the summary, on real runc and podman.

load ../lib/helpers
load ../lib/container_helpers

setup_file() {
	compile_workload --as alpha contained -DHOT=alpha_hot
	compile_workload --as beta contained -DHOT=beta_hot
	compile_workload --as gamma contained -DHOT=gamma_hot
}

setup() {
	require_root
	require_command runc jq unshare nsenter
	require_mount_namespace
	enter_test_directory
	start_host
}

teardown() {
	stop_host
}

@test "of three containers with different programs at one path, -a names the throttled one and each hot function" {
	start_container web alpha
	start_container db beta
	start_container batch gamma '.linux.resources.cpu = {quota: 5000, period: 100000}'
	on_host "$EBPROF" -a -F 499 -d 2 -o out.txt -o out.json
	summary=$(<out.txt)
	assert_matches "$summary" 'batch: throttled in [0-9]+ of [0-9]+ periods, quota 0.05 CPU'
	refute_matches "$summary" '(web|db): throttled'
	assert_matches "$(grep '^ *web ' out.txt)" alpha_hot
	assert_matches "$(grep '^ *db ' out.txt)" beta_hot
	assert_matches "$(grep '^ *batch ' out.txt)" gamma_hot

	"$EBPROF" report --group-by container,cgroup,cmdline -o out.folded out.json
	assert_share out.folded "^web;[^;]*/$TAG-web;/app $FOREVER $REST${ROOTED}alpha_hot" 97 100 '^web;'
	assert_share out.folded "${ROOTED}beta_hot" 97 100 '^db;'
	assert_share out.folded "${ROOTED}gamma_hot" 90 100 '^batch;'
	assert_equal "$(figure out.json batch runtime)" runc
	assert_at_least "$(figure out.json batch throttledNs)" 1
	assert_count_near "$(figure out.json batch usageNs)" "$(figure out.json batch periods) * 5000000" 30
	assert_matches "$(jq -r '.threads[].processName' out.json)" batch
}

@test "each way to name a container samples it alone, and a wrong name lists the candidates" {
	start_container web alpha
	start_container web2 beta
	directory=$(find /sys/fs/cgroup -type d -name "$TAG-web" | sort | tail -n 1)
	spelled=$(on_host grep -m 1 "$TAG-web" "/proc/$(container_pid web)/cgroup" | cut -d : -f 3)
	for target in "--container=web" "--cgroup-of=$(container_pid web)" "--cgroup=$directory" "--cgroup=$spelled"; do
		on_host "$EBPROF" "$target" -F 499 -d 0.4 --group-by container -o out.folded
		assert_share out.folded "^web${ROOTED}alpha_hot" 95 100
		refute_stack out.folded beta_hot
	done

	run -1 on_host "$EBPROF" --container we -d 1
	assert_matches "$output" "no running container is called 'we'.*web, web2"
	run -1 on_host "$EBPROF" --cgroup "/$TAG-wbe" -d 1
	assert_matches "$output" "no such cgroup.*$TAG-web"
}

@test "a cgroup target takes in a sub-cgroup that is made later, in v1 too" {
	for mount in /sys/fs/cgroup /sys/fs/cgroup/unified /sys/fs/cgroup/cpu; do
		[[ -e $mount/cgroup.procs ]] || continue
		controllers=$([[ $mount != */cpu ]] || echo 'cpu(,cpuacct)?')
		own=$(grep -E "^[0-9]+:$controllers:" /proc/self/cgroup | cut -d : -f 3)
		parent=$mount$own/$TAG
		mkdir "$parent"
		# shellcheck disable=SC2016
		on_host "$EBPROF" --cgroup "$parent" -F 499 --group-by cgroup -o out.folded -- bash -c '
			cd space && mkdir "$0/late" && "$BIN/beta" 100 && echo $$ >"$0/late/cgroup.procs" && exec "$BIN/alpha" 300
			' "$parent"
		assert_share out.folded "/$TAG/late${ROOTED}alpha_hot" 100 100 '(alpha|beta)_hot'
	done
	[[ -e out.folded ]] || fail "no cgroup hierarchy is mounted"
}

@test "a pod is picked by name, and its quota shows as its containers' throttling" {
	id=$(printf '%s' "$TAG" | sha256sum | cut -c 2-64)
	start_container app alpha ".linux.cgroupsPath = \"$TAG/pod1/a$id\""
	start_container proxy beta ".linux.cgroupsPath = \"$TAG/pod1/b$id\""
	start_container other gamma ".linux.cgroupsPath = \"$TAG/pod2/c$id\""
	for entry in a:app:shop b:proxy:shop c:app:cart; do
		IFS=: read -r digit name pod <<<"$entry"
		task=/proc/$HOST/root/run/containerd/io.containerd.runtime.v2.task/k8s.io/$digit$id
		mkdir -p "$task"
		jq -n --arg name "$name" --arg pod "$pod" '{annotations: {"io.kubernetes.cri.container-name": $name,
			"io.kubernetes.cri.sandbox-name": $pod, "io.kubernetes.cri.sandbox-namespace": "prod"}}' >"$task/config.json"
	done
	echo 10000 >"$(find /sys/fs/cgroup -path "*/$TAG/pod1/cpu.max" -o -path "*/$TAG/pod1/cpu.cfs_quota_us")"

	on_host "$EBPROF" --pod prod/shop -F 999 -d 1.5 -o out.json -o out.folded
	assert_stack out.folded alpha_hot
	assert_stack out.folded beta_hot
	refute_stack out.folded gamma_hot
	assert_equal "$(figure out.json proxy namespace)/$(figure out.json proxy pod)" prod/shop
	assert_equal "$(figure out.json proxy quotaMillicores)" 100
	assert_at_least "$(figure out.json proxy throttledPeriods)" 1
	run -1 on_host "$EBPROF" --container app -d 1
	assert_matches "$output" 'matches 2 containers.*prod/cart/app.*prod/shop/app'
}

@test "a container that starts and exits meanwhile is named, and nothing of its root stays open" {
	make_bundle brief alpha 700
	# The command's parent is ebprof. It ends once ebprof holds no file or directory of the overlay.
	cat >script <<-'END'
		device=$(stat -c %d brief/rootfs)
		runc run -b brief brief || exit
		for ((try = 0; try < 300; try++)); do
			stat -L -c %d /proc/$PPID/fd/* /proc/$PPID/map_files/* 2>/dev/null | grep -qx "$device" ||
				exec umount brief/rootfs
			sleep 0.1
		done
		ls -l /proc/$PPID/fd
		exit 1
	END
	on_host "$EBPROF" -a -F 499 --group-by container -o out.folded -o out.json -- bash script
	assert_share out.folded "^brief${ROOTED}alpha_hot" 90 100 '^brief;.*_hot'
	assert_at_least "$(figure out.json brief usageNs)" 1e8
}

@test "from a container with the host's pids and the least capabilities, it names the host's containers" {
	start_container web beta '.process.user = {uid: 1000, gid: 1000}'
	on_host rm web/rootfs/app
	in_profiler_container host /ebprof --container web -F 499 -d 1 --group-by container,cgroup -o - >out.folded
	assert_share out.folded "^web;[^;.]*/$TAG-web${ROOTED}beta_hot" 95 100
}

@test "from a container with pids of its own, it sees only itself" {
	start_container web beta
	in_profiler_container own /ebprof -a -F 499 --group-by pid -o - -- /app 300 >out.folded
	assert_stack out.folded "^[0-9][0-9]?${ROOTED}alpha_hot"
	refute_stack out.folded beta_hot
}

@test "an ordinary user with the least capabilities gets whole, named stacks of root's container" {
	require_command setpriv
	start_container web alpha '.linux.resources.cpu = {quota: 50000, period: 100000}'
	capabilities=$(least_capabilities | tr '[:upper:]' '[:lower:]' | sed 's/^/+/' | paste -sd ,)
	on_host setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "$capabilities" \
		--ambient-caps "$capabilities" "$EBPROF" --container web -F 999 -d 1 --group-by container -o - >out.folded
	assert_share out.folded "^web${ROOTED}alpha_hot" 95 100
	refute_stack out.folded '\[[^;]*(kernel|unknown)[^;]*\]'
}

@test "a Python in a container, at a path that the host lacks, has its frames" {
	require_command /usr/bin/python3
	make_bundle snake alpha 0 '.process.args = ["/snake", "-S", "/script.py", "callback", "600"]
		| .process.env += ["PYTHONHOME=/usr", "LD_LIBRARY_PATH=/usr/lib/'"$(cc -dumpmachine)"'"]
		| .mounts += [{source: "/usr", destination: "/usr", type: "bind", options: ["rbind", "ro"]}]'
	on_host cp /usr/bin/python3 snake/rootfs/snake
	on_host cp "$WORKLOADS/interpreted.py" snake/rootfs/script.py
	on_host runc run -d --pid-file "$PWD/snake.pid" -b snake snake </dev/null >snake.log 2>&1 3>&-
	on_host "$EBPROF" --container snake -F 499 -U --group-by container -o out.folded -- \
		"$WORKLOADS/await-cpu.sh" "$(container_pid snake)" 1500
	assert_share out.folded '^snake;_start;.*;callback_\[j\];.*;sort_key_\[j\];compress_\[j\];.*deflate' 95 100 deflate
}

@test "podman's containers go by their names and ids" {
	require_command podman
	id=$(start_podman_container shop alpha --cpus 0.1)
	for name in shop "${id:0:10}"; do
		on_host "$EBPROF" --container "$name" -F 999 -d 0.7 --group-by container -o out.folded -o out.json
		assert_share out.folded "^shop${ROOTED}alpha_hot" 90 100
	done
	assert_equal "$(figure out.json shop runtime) $(figure out.json shop id)" "podman $id"
	assert_equal "$(figure out.json shop quotaMillicores)" 100
}
