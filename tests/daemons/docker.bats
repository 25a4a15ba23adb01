#!/usr/bin/env bats
# Containers of a real dockerd and a real containerd. tests/daemons.sh runs this in a guest.

load ../lib/helpers
load ../lib/container_helpers

setup_file() {
	require_guest
	compile_workload --as alpha contained -DHOT=alpha_hot
	compile_workload --as beta contained -DHOT=beta_hot
	cd "$BATS_FILE_TMPDIR" || return
	mkdir -p /var/lib
	ln -s /run /var/run
	mount -t tmpfs none /var/lib
	# The shims outlive the daemons, and bats would wait for them to close its descriptor 4.
	start_background containerd &>containerd.log 4>&-
	wait_until test -S /run/containerd/containerd.sock
	start_background dockerd --iptables=false --bridge=none --containerd /run/containerd/containerd.sock &>dockerd.log 4>&-
	wait_until test -S /run/docker.sock
	wait_until docker info >/dev/null
	for image in alpha beta; do
		make_image "$image"
		tar -c -C "image-$image" . | docker import - "$image"
	done
	docker run -d --network none --name web alpha /app "$FOREVER" "$REST"
	docker run -d --network none --name db --cpus 0.02 beta /app "$FOREVER" "$REST"
	for name in web db; do
		wait_until test -e "/proc/$(docker inspect -f '{{.State.Pid}}' "$name")/root/dev/ready"
	done
}

teardown_file() {
	stop_background
}

@test "Docker: -a names both containers, their hot functions, and the throttled one" {
	"$EBPROF" -a -F 999 -d 1.5 --no-inline -o out.txt -o out.json
	assert_matches "$(<out.txt)" 'db: throttled in [0-9]+ of [0-9]+ periods, quota 0.02 CPU'
	assert_matches "$(grep '^ *web ' out.txt)" alpha_hot
	assert_matches "$(grep '^ *db ' out.txt)" beta_hot
	assert_equal "$(figure out.json web runtime)" docker
}

@test "Docker: from inside a container, as the manual gives it" {
	# Debian 12's Docker does not know BPF, PERFMON and CHECKPOINT_RESTORE, which SYS_ADMIN includes.
	capabilities=(--cap-add={SYS_ADMIN,SYS_PTRACE,DAC_READ_SEARCH,SYSLOG})
	docker run --rm --pid=host --network none --cap-drop=ALL "${capabilities[@]}" \
		--security-opt apparmor=unconfined --security-opt seccomp=unconfined -v /usr:/usr:ro \
		alpha ebprof --container web -F 999 -d 0.5 --no-inline --group-by container -o - >out.folded
	assert_share out.folded '^web;_start;.*;main;alpha_hot' 90 100
}

@test "Docker: a second daemon with --data-root and --userns-remap" {
	echo 'remapped:x:900:900::/:/bin/false' >>/etc/passwd
	echo 'remapped:x:900:' >>/etc/group
	echo 'remapped:100000:65536' | tee /etc/subuid >/etc/subgid
	export DOCKER_HOST=unix:///run/second.sock
	start_background dockerd --iptables=false --bridge=none --containerd /run/containerd/containerd.sock -H "$DOCKER_HOST" \
		--pidfile /run/second.pid --exec-root /run/second --data-root /var/lib/elsewhere --userns-remap remapped &>dockerd.log 4>&-
	wait_until docker info >/dev/null || fail "$(<dockerd.log)"
	tar -c -C "$BATS_FILE_TMPDIR/image-beta" . | docker import - beta
	docker run -d --network none --name moved beta /app "$FOREVER" "$REST"
	"$EBPROF" --container moved -F 999 -d 0.5 --no-inline --group-by container -o out.folded
	docker kill moved
	assert_share out.folded '^moved;_start;.*;main;beta_hot' 90 100
}

@test "containerd: a task by its name, and one with the annotations of a pod" {
	id=$(echo pod | sha256sum | cut -c 1-64)
	ctr run -d --null-io --rootfs "$BATS_FILE_TMPDIR/image-alpha" plain /app "$FOREVER" "$REST"
	ctr -n k8s.io run -d --null-io --cgroup "/kubepods/pod1/$id" --annotation io.kubernetes.cri.container-name=app \
		--annotation io.kubernetes.cri.sandbox-name=shop --annotation io.kubernetes.cri.sandbox-namespace=prod \
		--rootfs "$BATS_FILE_TMPDIR/image-beta" "$id" /app "$FOREVER" "$REST"
	"$EBPROF" --container plain -F 999 -d 0.5 --no-inline --group-by container -o out.folded
	assert_share out.folded '^plain;_start;.*;main;alpha_hot' 90 100
	"$EBPROF" --pod prod/shop -F 999 -d 0.5 --no-inline -o out.folded -o out.json
	assert_share out.folded ';main;beta_hot' 90 100
	assert_equal "$(figure out.json app runtime) $(figure out.json app pod)" "containerd shop"
}
