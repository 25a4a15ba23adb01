# shellcheck shell=bash
# Servers for --push and --otlp, all on loopback, and checks of what they have stored.

# What runs a command in the test's network. enter_network sets it.
IN_NETWORK=()

forget_push_variables() {
	unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY SSL_CERT_FILE SSL_CERT_DIR "${!OTEL_@}"
	export PYTHONDONTWRITEBYTECODE=1
}

# Later servers, and push_briefly, get network and mount namespaces that have only loopback.
enter_network() {
	require_command ip
	require_mount_namespace
	start_background unshare -nm sh -c 'ip link set lo up && touch network-is-up && exec sleep 3600'
	wait_until test -e network-is-up
	IN_NETWORK=(nsenter -t "$PID" -n -m --wd="$PWD")
}

# start_server pyroscope|collector|proxy FOLDER [ARGUMENT...]: starts that mock, and sets PORT and SERVER.
start_server() {
	mkdir -p "$2"
	rm -f "$2/port"
	start_background "${IN_NETWORK[@]}" python3 "$ROOT/tests/lib/mock_$1.py" "${@:2}"
	wait_until test -s "$2/port"
	PORT=$(<"$2/port")
	# shellcheck disable=SC2034 # for the suites
	SERVER=127.0.0.1:$PORT
}

push_briefly() {
	"${IN_NETWORK[@]}" "$EBPROF" -U -o /dev/null "$@" -- "$BIN/split" 30
}

# make_certificate NAME SUBJECT_ALT_NAMES: writes NAME.crt, NAME.key, and both in NAME.pem. ca.pem signs it.
make_certificate() {
	local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
	require_command openssl
	[[ -e ca.pem ]] || "${new[@]}" -subj /CN=authority -keyout ca.key -out ca.pem 2>/dev/null
	"${new[@]}" -subj "/CN=$1" -CA ca.pem -CAkey ca.key -addext "subjectAltName=$2" \
		-addext basicConstraints=CA:FALSE -keyout "$1.key" -out "$1.crt" 2>/dev/null
	cat "$1.key" "$1.crt" >"$1.pem"
}

# read_otlp FOLDER: resolves what a collector has written there, into FOLDER/TYPE.folded and FOLDER/profiles.jsonl.
read_otlp() {
	python3 "$ROOT/tests/lib/read_otlp.py" "$1" "$1"/otlp*.jsonl
}

# assert_same_stacks SCALE PUSHED FILE...: see same_stacks.py.
assert_same_stacks() {
	local verdict
	verdict=$(python3 "$ROOT/tests/lib/same_stacks.py" "$@") || fail "$2: $verdict" || return
	[[ ${EBPROF_TEST_TIER:-all} != all ]] || show "$2: $verdict"
}

# assert_pushed_bytes FOLDER LEAST: the mock took that much before compression, in requests of about 1 MiB at most.
assert_pushed_bytes() {
	assert_at_least "$(jq -s 'map(.bytes) | add' "$1/accepted.jsonl")" "$2" "the size of the window"
	assert_between "$(jq -s 'map(.bytes) | max' "$1/accepted.jsonl")" 1 1048576 "the largest request"
}

assert_pushed() {
	run -0 push_briefly "$@"
	# shellcheck disable=SC2154 # run sets it
	assert_matches "$output" 'pushed 1 window, dropped 0'
}

# assert_proxied CLIENT FLAG...: it is pushed, and the proxy logs that client.
assert_proxied() {
	: >proxy/clients
	assert_pushed "${@:2}"
	assert_equal "$(uniq proxy/clients)" "$1"
}

# Both builds must pass this, each with its own HTTP client. The names lie in a DNS server and in no hosts file.
check_http_client() {
	local named plain proxy line=$'[^\n]*'
	enter_network
	echo 'nameserver 127.0.0.1' >resolv.conf
	"${IN_NETWORK[@]}" mount --bind resolv.conf /etc/resolv.conf
	start_background "${IN_NETWORK[@]}" python3 "$ROOT/tests/lib/mock_dns.py" dns-is-up pyroscope.test other.test
	make_certificate named DNS:pyroscope.test,DNS:hidden.test,IP:127.0.0.2
	make_certificate numbered IP:127.0.0.1
	start_server pyroscope named --tls named.pem
	named=$PORT
	start_server pyroscope plain --chunked
	plain=$PORT
	start_server proxy proxy
	proxy=$SERVER
	start_server collector numbered --tls numbered.pem --client-ca ca.pem
	wait_until test -e dns-is-up
	export OTEL_EXPORTER_OTLP_CERTIFICATE=ca.pem
	export OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=named.crt OTEL_EXPORTER_OTLP_CLIENT_KEY=named.key

	https_proxy=$proxy no_proxy=a.test,.pyroscope.test,127.0.0.0/9 \
		assert_proxied '' --push "https://pyroscope.test:$named" --push-ca ca.pem --otlp "https://$SERVER"
	HTTPS_PROXY=http://me:p%40ss@$proxy no_proxy=den.test \
		assert_proxied 'CONNECT me:p@ss hidden.test' --push "https://hidden.test:$named" --push-ca ca.pem
	http_proxy=me:pw@$proxy assert_proxied 'POST me:pw hidden.test' --push "http://hidden.test:$plain"

	rm named/statuses
	run -0 push_briefly --push "https://other.test:$named" --push-ca ca.pem --otlp "https://127.0.0.1:$named"
	assert_matches "$output" "cannot push: ${line}certificate"
	assert_matches "$output" "by OTLP: ${line}certificate"
	run -0 push_briefly --push "https://pyroscope.test:$named" --otlp http://absent.test
	assert_matches "$output" "cannot push: ${line}certificate.*give --push-ca"
	assert_matches "$output" "by OTLP: $line(resolve host|find the address of absent.test)"
	[[ ! -e named/statuses ]]
}
