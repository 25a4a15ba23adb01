#!/usr/bin/env bats
# tools/deploy/ebprof.service under a real systemd, which is the first process of a pid namespace in the guest.
# vm: --with unshare --with nsenter --with find --add tools/deploy/ebprof.service:/etc/systemd/system/ebprof.service

load ../lib/helpers

setup_file() {
	require_guest
	compile_workload split
}

@test "the unit's sandbox leaves stacks whole and named, services are told apart, and a stop writes the last window" {
	mkdir -p /etc/default /etc/systemd/system/ebprof.service.d /var/lib
	for target in sysinit basic shutdown; do printf '[Unit]\nDefaultDependencies=no\n' >"/etc/systemd/system/$target.target"; done
	printf '[Service]\nStandardOutput=append:/run/ebprof.log\n' >/etc/systemd/system/ebprof.service.d/log.conf
	echo 'EBPROF_OPTIONS=-F 499 --no-inline' >/etc/default/ebprof
	echo 3 >/proc/sys/kernel/perf_event_paranoid # Debian's default
	# The sleep keeps the cgroup until ebprof has come to its samples, however far behind it is.
	printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nUser=65534\nExecStart=sh -c "%s 1000; sleep 900 &"\n' \
		"$BIN/split" >/etc/systemd/system/job.service
	cp "$BIN/split" /usr/bin/brief
	printf '[Service]\nType=oneshot\nExecStart=brief 100\n' >/etc/systemd/system/brief.service
	mkdir /var/lib/ebprof
	(cd /var/lib/ebprof && touch window-1{0000..1441}.json.gz)
	mount -t tmpfs none /run
	start_background unshare -pf --mount-proc --kill-child env container=test /lib/systemd/systemd \
		--unit=basic.target --log-target=null --show-status=no 4>&-
	wait_until test -S /run/systemd/private
	inside=(nsenter -p -m -t "$(xargs <"/proc/$PID/task/$PID/children")")

	"${inside[@]}" systemctl start ebprof
	recorder=$("${inside[@]}" systemctl show -P MainPID ebprof)
	wait_until "${inside[@]}" sh -c "cat /run/ebprof.log >&2; grep -qs ebprof-drain /proc/$recorder/task/*/comm"
	assert_matches "$("${inside[@]}" cat "/proc/$recorder/status")" 'NoNewPrivs:.1.Seccomp:.2'
	"${inside[@]}" systemctl start job
	"${inside[@]}" sh -c "kill -STOP $recorder && systemctl start brief"
	wait_until "${inside[@]}" sh -c '[ ! -e /sys/fs/cgroup/system.slice/brief.service ]'
	"${inside[@]}" sh -c "kill -CONT $recorder"
	"${inside[@]}" systemctl stop ebprof

	assert_equal "$("${inside[@]}" systemctl show -P Result ebprof)" success
	refute_matches "$(</run/ebprof.log)" warning
	earlier=(/var/lib/ebprof/window-1????.json.gz)
	assert_equal "${#earlier[@]} ${earlier[0]##*/}" '1440 window-10002.json.gz'
	"$EBPROF" report --group-by container,process -o out.folded /var/lib/ebprof/window-*Z.json.gz
	assert_share out.folded '^job.service;split;_start;.*;main;work' 95 100 ';split;'
	# A cgroup that had gone by then does not pass for the host.
	assert_share out.folded '^\[unknown\];' 100 100 ';brief;'
	assert_stack out.folded ';do_syscall_64_\[k\]'
}
