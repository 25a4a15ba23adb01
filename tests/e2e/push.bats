#!/usr/bin/env bats
# --push, against a mock of Pyroscope on loopback.

load ../lib/helpers

setup_file() {
	compile_workload split
}

setup() {
	require_root
	require_command python3
	enter_test_directory
	export no_proxy=127.0.0.1
}

# start_mock [--tls PEM] [STATUS|hang]...: sets SERVER.
start_mock() {
	mkdir got
	start_background python3 "$ROOT/tests/lib/mock_pyroscope.py" got "$@"
	wait_until test -s got/port
	SERVER=127.0.0.1:$(<got/port)
}

push_briefly() {
	"$EBPROF" -o /dev/null "$@" -- "$BIN/split" 50
}

@test "after a 503 and a hang, every window arrives once, and go tool pprof reads each" {
	local body
	require_command go
	start_mock 503 hang
	mkdir windows
	run -0 "$EBPROF" --every 500ms -o 'windows/%n.folded' --push "http://$SERVER" --label env=test \
		-- "$BIN/split" 1600
	assert_matches "$output" 'warning: cannot push: the server answered 503'
	assert_matches "$output" "pushed $(find windows -type f -size +0 | wc -l) windows, dropped 0"
	jq -se 'length >= 3 and (map(.id) | unique | length) == length' got/accepted.jsonl
	jq -se --arg host "$(uname -n)" 'all(.labels | .__name__ == "process_cpu" and .env == "test" and .host == $host)' \
		got/accepted.jsonl
	for body in got/*.pb.gz; do
		assert_matches "$(go tool pprof -symbolize=none -raw "$body")" 'PeriodType: cpu nanoseconds.*cpu/nanoseconds'
	done
	"$EBPROF" report got/*.pb.gz --group-by none -o pushed.folded
	cat windows/* | sed -E 's/^[^;]*;//' | "$EBPROF" report -f folded | diff - pushed.folded
}

@test "TLS is verified, and a token comes from a file" {
	require_command openssl
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock -days 2 \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem 2>/dev/null
	cat key.pem ca.pem >server.pem
	echo s3cret >token
	start_mock --tls server.pem
	run -0 push_briefly --push "https://$SERVER" --push-token-file token
	assert_matches "$output" 'give --push-ca.*pushed 0 windows, dropped 1'
	[[ ! -e got/accepted.jsonl ]]
	run -0 push_briefly --push "https://$SERVER" --push-token-file token --push-ca ca.pem --push-tenant team
	refute_matches "$output" s3cret
	jq -se 'length > 0 and all(.headers | .Authorization == "Bearer s3cret" and .["X-Scope-OrgID"] == "team")' \
		got/accepted.jsonl
}

@test "a password comes from the environment, and the command does not inherit it" {
	start_mock
	EBPROF_PUSH_PASSWORD=s3cret "$EBPROF" -o /dev/null --push "http://$SERVER/" --push-user me \
		-- sh -c "env >seen; exec '$BIN/split' 50"
	assert_equal "$(jq -r .headers.Authorization got/accepted.jsonl | uniq)" "Basic $(printf me:s3cret | base64)"
	refute_matches "$(cat seen)" s3cret
}

@test "a window that the server refuses is dropped and counted" {
	start_mock 401
	run -0 push_briefly --push "http://$SERVER"
	assert_matches "$output" 'answered 401.*check the token.*pushed 0 windows, dropped 1'
	[[ ! -e got/accepted.jsonl ]]
}

@test "wrong settings fail before sampling, without showing a secret" {
	start_mock
	run -2 push_briefly --push "http://me:s3cret@$SERVER"
	assert_matches "$output" 'takes no user or password'
	refute_matches "$output" s3cret
	run -2 push_briefly --push "$SERVER"
	assert_matches "$output" 'base URL'
	run -2 push_briefly --push "http://$SERVER" --label a-b=c
	assert_matches "$output" 'not NAME=VALUE'
	run -2 push_briefly --label a=b
	assert_matches "$output" 'need --push'
	run -1 push_briefly --push "http://$SERVER" --push-token-file absent
	assert_matches "$output" 'cannot read the file given to --push-token-file'
}

@test "if a push is the only output, what the server did not take is saved" {
	mkdir spare
	start_mock 401
	TMPDIR=$PWD/spare run -0 "$EBPROF" --push "http://$SERVER" --stats stats.json -- "$BIN/split" 100
	assert_matches "$output" "dropped 1.*saved the profile in $PWD/spare/ebprof-.{6}.json.gz"
	"$EBPROF" report spare/* -o out.folded
	assert_equal "$(folded_total out.folded)" "$(jq .samples stats.json)"
	rm spare/*
	TMPDIR=$PWD/spare run -0 "$EBPROF" --push "http://$SERVER" -- "$BIN/split" 100
	assert_matches "$output" 'pushed 1 window, dropped 0'
	assert_equal "$(ls -A spare)" ''
}
