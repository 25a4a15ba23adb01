#!/usr/bin/env bats
# Pods of a real kubelet over containerd, with no API server. tests/daemons.sh runs this in a guest, and gives it
# tools/deploy/daemonset.yaml as /daemonset.json.

load ../lib/helpers
load ../lib/container_helpers

# import_image NAME FOLDER ENTRYPOINT...
import_image() {
	mkdir "archive-$1"
	tar -c -C "$2" . >"archive-$1/layer.tar"
	jq -n --arg layer "$(sha256sum <"archive-$1/layer.tar" | cut -c 1-64)" '{architecture: "amd64", os: "linux",
		config: {Entrypoint: $ARGS.positional}, rootfs: {type: "layers", diff_ids: ["sha256:" + $layer]}}' \
		--args "${@:3}" >"archive-$1/config.json"
	jq -n --arg name "$1:1" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"archive-$1/manifest.json"
	tar -c -C "archive-$1" layer.tar config.json manifest.json | ctr -n k8s.io images import - >/dev/null
}

# add_pod NAMESPACE NAME <SPEC. The guest has no network plugin.
add_pod() {
	jq --arg namespace "$1" --arg name "$2" '{apiVersion: "v1", kind: "Pod", metadata: {$namespace, $name},
		spec: (. + {hostNetwork: true, restartPolicy: "Never"})}' >"$2.json"
	mv "$2.json" "$BATS_FILE_TMPDIR/pods"
}

are_running() {
	local ready=(/proc/[0-9]*/root/dev/ready)
	((${#ready[@]} >= $1))
}

setup_file() {
	require_guest
	compile_workload --as alpha contained -DHOT=alpha_hot
	compile_workload --as beta contained -DHOT=beta_hot
	cd "$BATS_FILE_TMPDIR" || return
	mkdir -p /var/lib pods
	ln -s /run /var/run
	touch /etc/hosts /etc/resolv.conf
	mount -t tmpfs none /var/lib
	printf 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "pause:1"\n' >containerd.toml
	# The shims outlive the daemons, and bats would wait for them to close its descriptor 4.
	start_background containerd -c containerd.toml &>containerd.log 4>&-
	wait_until test -S /run/containerd/containerd.sock
	for image in alpha beta; do
		make_image "$image"
		import_image "$image" "image-$image" /app "$FOREVER" "$REST"
	done
	mkdir image-pause
	cp /usr/bin/busybox image-pause
	import_image pause image-pause /busybox sleep 100000
	import_image ebprof image-alpha /usr/bin/ebprof

	add_pod prod shop <<<'{"containers": [{"name": "web", "image": "alpha:1"},
		{"name": "db", "image": "beta:1", "resources": {"limits": {"cpu": "20m"}}}]}'
	jq -n --arg pods "$PWD/pods" '{apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration",
		staticPodPath: $pods, enableServer: false, healthzPort: 0, makeIPTablesUtilChains: false,
		localStorageCapacityIsolation: false, authentication: {webhook: {enabled: false}},
		authorization: {mode: "AlwaysAllow"}}' >kubelet.json
	start_background kubelet --config kubelet.json --hostname-override node &>kubelet.log 4>&-
	wait_until are_running 2 || fail "$(tail -n 30 kubelet.log)"
}

teardown_file() {
	stop_background
}

@test "--pod gives both containers by name, and the throttled one" {
	"$EBPROF" --pod prod/shop-node -F 999 -d 1.5 --no-inline -o out.txt -o out.json
	assert_matches "$(<out.txt)" 'shop-node/db: throttled in [0-9]+ of [0-9]+ periods, quota 0.02 CPU'
	assert_matches "$(grep '^ *shop-node/web ' out.txt)" alpha_hot
	assert_matches "$(grep '^ *shop-node/db ' out.txt)" beta_hot
	assert_equal "$(figure out.json web runtime) $(figure out.json web namespace)" "containerd prod"
}

@test "the DaemonSet's pod has the privileges to name the node's pods and their stacks" {
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	jq '.spec.template.spec | .volumes = [{name: "usr", hostPath: {path: "/usr"}}] | .containers[0] += {
		image: "ebprof:1", volumeMounts: [{name: "usr", mountPath: "/usr", readOnly: true}],
		args: ["-a", "-d", "6", "--no-inline", "--group-by", "container", "-o", "-"]}' \
		/daemonset.json | add_pod ebprof ebprof
	wait_until sh -c 'grep -qs "of stacks complete" /var/log/pods/ebprof_*/ebprof/0.log' ||
		fail "$(cat /var/log/pods/ebprof_*/ebprof/0.log; tail "$BATS_FILE_TMPDIR/kubelet.log")"
	refute_matches "$(grep ' stderr ' /var/log/pods/ebprof_*/ebprof/0.log)" 'warning.*missing'
	sed -n 's/^[^ ]* stdout F //p' /var/log/pods/ebprof_*/ebprof/0.log >out.folded
	assert_share out.folded "^prod/shop-node/web${ROOTED}alpha_hot" 95 100 alpha_hot
	assert_stack out.folded ';do_syscall_64_\[k\]'
}
