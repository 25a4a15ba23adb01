#!/bin/bash
# build-host.sh SECONDS COMMAND...
# Runs COMMAND, and beside it for that long what a build host does: it compiles programs, runs them and deletes them,
# while a browser and a JVM are busy. Run it as the first process of a pid namespace, so that all of it ends together.
set -euo pipefail

workloads=$(dirname "$0")
seconds=$1
shift

compile() {
	g++ -O1 -g -static -DSERIAL="$1" "$workloads/short_test.cc" -o linked
	mv linked latest
}

keep_compiling() {
	local serial
	for ((serial = 1; ; serial++)); do
		compile $serial
	done
}

# A test suite runs more programs than one core can compile, so each is a copy with a different last line.
run_and_delete() {
	local serial
	for ((serial = 1; ; serial++)); do
		{ cat latest && echo $serial; } >"test-$serial"
		chmod +x "test-$serial"
		"./test-$serial"
		rm "test-$serial"
		sleep 0.1
	done
}

cat >page.html <<'PAGE'
<canvas></canvas><div></div><script>
setInterval(() => {
	const rows = Array.from({ length: 300 }, (_, i) => `<p style="width:${Math.random() * 100}%">${i * Math.random()}</p>`);
	document.querySelector("div").innerHTML = JSON.parse(JSON.stringify(rows.sort())).join("");
	document.querySelector("canvas").getContext("2d").fillText(rows[0], 0, 9);
	document.querySelector("canvas").toDataURL();
}, 100);
</script>
PAGE

compile 0
keep_compiling &
run_and_delete &
HOME=$PWD unshare -n chromium --headless --no-sandbox --user-data-dir=browser --remote-debugging-port=0 \
	"file://$PWD/page.html" &>browser.log &
while java "$workloads/Hot.java" 3000; do :; done &
exec "$@" -d "$seconds"
