#!/bin/bash
# await-cpu.sh PID MILLISECONDS: returns once the process has used that much more CPU time. Fails if it ends first.
set -e

ticks_used() {
	local stat fields
	read -r stat <"/proc/$1/stat"
	read -ra fields <<<"${stat##*) }"
	[[ ${fields[0]} != Z ]]
	ticks=$((fields[11] + fields[12]))
}

ticks_used "$1"
goal=$((ticks + $2 / 10))
while ((ticks < goal && SECONDS < 120)); do
	sleep 0.1
	ticks_used "$1"
done
((ticks >= goal))
