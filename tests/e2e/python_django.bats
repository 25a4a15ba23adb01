#!/usr/bin/env bats
# A real server: Django under gunicorn on Debian 13's stripped Python, in a container, with py-spy beside ebprof.
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/roots

J='_\[j\]'

fetch() {
	curl -fsS --unix-socket shop.sock "http://shop/$1"
}

# serve GUNICORN_OPTION...: sets SERVER, and keeps it busy with CLIENTS clients.
serve() {
	local tree client
	require_root
	require_mount_namespace
	require_command curl
	tree=$("$ROOT/tools/guest-files" packages amd64-trixie gunicorn python3-django python3-gevent) ||
		skip "the package sources do not offer Debian 13"
	cp "$WORKLOADS/django_shop.py" .
	start_in_root "$tree" /usr/bin/gunicorn --bind unix:shop.sock --timeout 0 "$@" django_shop 2>server.log
	SERVER=$PID
	wait_until fetch '' &>/dev/null
	WORKER=$(xargs <"/proc/$SERVER/task/$SERVER/children")
	for ((client = 0; client < ${CLIENTS:-1}; client++)); do
		start_background fetch '?page=[1-10000000]' &>/dev/null
	done
}

# record_server OPTION...: as a user would, by the pid of gunicorn's first process.
record_server() {
	record_until_used "$WORKER" 4000 -p "$SERVER" -F 999 "$@"
	assert_whole
	assert_share out.folded '\[python\]' 0 1
	show "$BATS_TEST_DESCRIPTION: $(sed -E 's/^ebprof: //; s/;.*//' record.log); $(
		printf %.1f "$(folded_share out.folded '\[python\]')")% of stacks have an unnamed Python frame"
}

@test "sync worker" {
	local spy truth ours
	spy=$(conda_package py-spy)/bin/py-spy
	serve
	start_background "$spy" record --pid "$WORKER" --function --format raw --rate 199 -o spy.folded >spy.log
	fetch share >/dev/null
	record_server
	truth=$(fetch share)
	kill -INT "$PID"
	wait "$PID"
	assert_share out.folded ";Arbiter.spawn_worker$J;.*;SyncWorker.handle_request$J;.*;catalogue$J" 99 100 ";catalogue$J"
	assert_stack out.folded ";find_products$J;.*;SQLiteCursorWrapper.execute$J;.*;sqlite3_step;"
	# One instruction calls each layer, whether function or object, so Python keeps specialising it anew.
	assert_equal "$(grep -vE 'incomplete|\[python\]' out.folded | grep -o ".*;catalogue$J" | sort -u | wc -l)" 1
	ours=$(folded_share out.folded ";find_products$J" ";catalogue$J")
	assert_count "$ours" "$truth - 4" "$truth + 4" "the share of the query"
	show "$(printf 'the query takes %.1f%% of the view by its own clock, %.1f%% by ebprof, and %.1f%% by py-spy' \
		"$truth" "$ours" "$(folded_share spy.folded ';find_products ' ';catalogue ')")"
}

@test "threaded worker" {
	CLIENTS=4 serve --worker-class gthread --threads 4
	record_server --group-by thread
	assert_share out.folded "^ThreadPoolExecutor-[0-9]_[0-3];.*;ThreadWorker.handle_request$J;" 99 100 ";catalogue$J"
	record -p "$SERVER" --wall -d 3 -o summary.txt
	assert_matches "$(tr -s ' \n' ' ' <summary.txt)" "for Python's GIL; thread ThreadPoolExecutor-[0-9]_[0-3] held it"
}

@test "gevent worker" {
	CLIENTS=4 serve --worker-class gevent
	record_server
	assert_share out.folded "^[^;]*;[^;]*greenlet[^;]*;.*;AsyncWorker.handle_request$J;" 99 100 ";catalogue$J"
	refute_stack out.folded "Arbiter.*;catalogue$J"
}
