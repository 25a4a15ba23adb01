#!/usr/bin/env bats
# --push and --otlp, against mocks of Pyroscope and of a collector on loopback.
# shellcheck disable=SC2030,SC2031 # each case sets its own variables

load ../lib/helpers
load ../lib/push

setup_file() {
	compile_workload split
	compile_workload tangle
}

setup() {
	require_root
	require_command python3
	enter_test_directory
	forget_push_variables
}

start_mock() {
	start_server pyroscope got "$@"
}

# Sets BOTH to the flags for a Pyroscope, which fills got/, and a collector, which fills otlp/.
start_both() {
	start_server collector otlp
	BOTH=(--otlp "http://$SERVER")
	start_mock "$@"
	BOTH+=(--push "http://$SERVER")
}

# check_recovery ANSWER: after a 503 and that answer, every window arrives once, and go tool pprof reads each.
check_recovery() {
	local body
	require_command go
	start_mock 503 "$1"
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

@test "after a 503 and a broken connection, every window arrives once" {
	check_recovery close
}

# bats test_tags=test-all
@test "and after a hang, which takes the whole timeout" {
	check_recovery hang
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

@test "a private authority takes the place of the system's" {
	require_mount_namespace
	make_certificate server IP:127.0.0.1
	mkdir system
	mv ca.pem system
	openssl rehash system
	cp system/ca.pem system/ca-certificates.crt
	make_certificate other IP:127.0.0.1
	start_mock --tls server.pem
	IN_NETWORK+=(unshare -m sh -c 'mount --bind system /etc/ssl/certs && exec "$@"' sh)
	run -0 push_briefly --push "https://$SERVER" --push-ca other.crt
	assert_matches "$output" 'pushed 0 windows, dropped 1'
	run -0 push_briefly --push "https://$SERVER"
	[[ -e got/accepted.jsonl ]]
}

@test "a server is found by name or through a proxy, and its certificate must have that name or address" {
	check_http_client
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
	run -2 push_briefly --push "http://$SERVER" --every 1h
	assert_matches "$output" 'more than an hour ago.*at most 55m'
	run -2 push_briefly --push "http://$SERVER" -d 2h
	assert_matches "$output" 'more than an hour ago'
	run -0 "$EBPROF" --push "http://$SERVER" -o whole.folded -- true
	assert_matches "$output" 'as one window.*add --every'
	run -2 push_briefly --otlp "http://$SERVER" --push-tenant team
	assert_matches "$output" 'need --push URL.*OTEL_EXPORTER_OTLP_HEADERS'
	run -2 push_briefly --otlp env
	assert_matches "$output" 'needs OTEL_EXPORTER_OTLP_ENDPOINT'
	OTEL_EXPORTER_OTLP_PROTOCOL=grpc run -2 push_briefly --otlp "http://$SERVER"
	assert_matches "$output" 'is grpc, but ebprof speaks only http/protobuf'
	for headers in s3cret 'a=s3cret%0D%0AHost: x' 'a b=s3cret'; do
		OTEL_EXPORTER_OTLP_HEADERS=$headers run -2 push_briefly --otlp "http://$SERVER"
		assert_matches "$output" OTEL_EXPORTER_OTLP_HEADERS
		refute_matches "$output" s3cret
	done
	run -1 push_briefly --push "http://$SERVER" --push-token-file absent
	assert_matches "$output" 'cannot read the file given to --push-token-file'
}

@test "if a push is the only output, what the server did not take is saved, and the run fails" {
	mkdir spare
	start_mock 401
	TMPDIR=$PWD/spare run -1 "$EBPROF" --push "http://$SERVER" --stats stats.json -- "$BIN/split" 100
	assert_matches "$output" "dropped 1.*saved the profile in $PWD/spare/ebprof-.{6}.json.gz.*no window could be pushed"
	"$EBPROF" report spare/* -o out.folded
	assert_equal "$(folded_total out.folded)" "$(jq .samples stats.json)"
	rm spare/*
	TMPDIR=$PWD/spare run -0 "$EBPROF" --push "http://$SERVER" -- "$BIN/split" 100
	assert_matches "$output" 'pushed 1 window, dropped 0'
	assert_equal "$(ls -A spare)" ''
}

@test "a window above Pyroscope's burst arrives whole, in small requests, at both servers" {
	start_both --delay 0.5
	run -0 "$EBPROF" -U -F 1999 -o saved.folded "${BOTH[@]}" -- "$BIN/tangle" 900 1500
	assert_matches "$output" 'pushed 1 window, dropped 0'
	assert_pushed_bytes got $((2 << 20))
	assert_pushed_bytes otlp $((2 << 20))
	assert_same_stacks 1 got/samples.folded saved.folded
	read_otlp otlp
	assert_same_stacks 1 otlp/samples.folded saved.folded
}

@test "a name with a semicolon, as Go's generic functions have, stays one frame" {
	start_both
	objcopy --strip-debug --redefine-sym 'sixty=six;ty' "$BIN/split" split
	run -0 "$EBPROF" -U -F 999 -o saved.folded "${BOTH[@]}" -- ./split 200
	assert_stack saved.folded ';work;six:ty;burn'
	assert_same_stacks 1 got/samples.folded saved.folded
	read_otlp otlp
	assert_same_stacks 1 otlp/samples.folded saved.folded
}

@test "short windows do not wait for each other's answers, and their waits arrive with their states" {
	start_both --delay 0.5
	mkdir windows
	# One request at a time would need over a minute for these windows.
	# shellcheck disable=SC2016
	run -0 "$EBPROF" --wall --every 10ms -o 'windows/%n.folded' "${BOTH[@]}" \
		-- sh -c '"$0" 100; sleep 0.6' "$BIN/split"
	assert_matches "$output" 'pushed [0-9]+ windows, dropped 0'
	assert_same_stacks 1000 got/wall.folded windows/*
	assert_stack got/wall.folded '__name__=wall,.*service_name=sleep,state=sleeping;.*nanosleep'
	read_otlp otlp
	assert_same_stacks 1000 otlp/wall.folded windows/*
	assert_stack otlp/wall.folded 'thread.name=split,thread.state=running;.*;main;'
	jq -se 'all(.type == "wall/nanoseconds" and .period_type == .type)' otlp/profiles.jsonl
}

@test "a request that always fails holds up no other" {
	start_mock --refuse '500:"value":"split"'
	# shellcheck disable=SC2016
	run -0 "$EBPROF" -U -o saved.folded --push "http://$SERVER" -- sh -c '"$0" 30; "$1" 1100 30' "$BIN/split" "$BIN/tangle"
	assert_matches "$output" 'answered 500: refused as asked.*pushed 0 windows, dropped 1'
	assert_equal "$(folded_total got/samples.folded)" "$(grep -v '^split' saved.folded | folded_total /dev/stdin)"
	# The mock cuts the leaf off a stack of more than 1,000 frames.
	assert_stack got/samples.folded ';_start;.*;main;.*;\[frames omitted\];.*;burn'
}

@test "OTLP has the conventional attributes, and follows the OTEL_ variables" {
	make_certificate server DNS:localhost
	make_certificate client DNS:client.test
	start_server collector otlp --tls server.pem --client-ca ca.pem 503
	export OTEL_EXPORTER_OTLP_ENDPOINT=https://localhost:$PORT/ OTEL_EXPORTER_OTLP_CERTIFICATE=ca.pem \
		OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=client.crt OTEL_EXPORTER_OTLP_CLIENT_KEY=client.key \
		OTEL_EXPORTER_OTLP_HEADERS=Unused=1 OTEL_EXPORTER_OTLP_PROFILES_HEADERS='Authorization=Bearer%20s3cret, X-Team = a=b' \
		OTEL_EXPORTER_OTLP_COMPRESSION=none OTEL_RESOURCE_ATTRIBUTES='zone=eu%2C1,env=lost,service.name=lost' \
		OTEL_SERVICE_NAME=shop
	run -0 push_briefly --otlp env --label env=test
	assert_matches "$output" 'cannot push by OTLP: the server answered 503.*pushed 1 window, dropped 0'
	jq -e '.headers | .Authorization == "Bearer s3cret" and .["X-Team"] == "a=b" and
		.Unused == null and .["Content-Encoding"] == null' otlp/accepted.jsonl
	read_otlp otlp
	jq -se --arg host "$(uname -n)" --arg path "$BIN/split" \
		--arg id "$(readelf -n "$BIN/split" | grep -oP 'Build ID: \K.*')" '
		.[] | select(.resource["process.executable.name"] == "split") |
		.type == "samples/count" and .period_type == "cpu/nanoseconds" and .period == 1001001 and
		(now - .time | . > 0 and . < 600) and .duration > 0 and
		(.resource | .["service.name"] == "shop" and .zone == "eu,1" and .env == "test" and
			.["host.name"] == $host and .["process.pid"] > 0) and
		.frames.main == {path: $path, "process.executable.build_id.gnu": $id, "profile.frame.type": "native"}
		' otlp/profiles.jsonl
	assert_stack otlp/samples.folded 'thread.id=[0-9]+,thread.name=split'
	OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT=https://localhost:$PORT/v1development/profiles \
		run -0 push_briefly --otlp env --label note=reject-me
	assert_matches "$output" 'the server rejected profiles: no room.*pushed 0 windows, dropped 1'
}
