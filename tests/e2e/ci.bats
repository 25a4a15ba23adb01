#!/usr/bin/env bats
# ebprof under other tools, as docs/ci.md describes.

load ../lib/helpers

setup() {
	require_root
	enter_test_directory
}

@test "as cargo's runner, an empty test binary leaves the saved profile alone" {
	echo useful >ebprof.json.gz
	CARGO_MANIFEST_DIR=$PWD run -0 "$EBPROF" --as-root -F 9 -- true
	assert_matches "$output" 'still holds the previous one'
	assert_equal "$(<ebprof.json.gz)" useful
	CARGO_MANIFEST_DIR=$PWD run -0 "$EBPROF" --as-root -- bash -c 'for ((i = 0; i < 200000; i++)); do :; done'
	assert_equal "$(<ebprof.old.json.gz)" useful
}

@test "pprof has the first line of each Go function, which PGO needs, also after a conversion" {
	require_command go
	cat >main.go <<-'END'
		package main

		//go:noinline
		func mix(x uint64) uint64 {
			for i := 0; i < 50; i++ {
				x = x*6364136223846793005 + 1
			}
			return x
		}

		func inlined(x uint64) uint64 {
			return mix(x)
		}

		func main() {
			var x uint64
			for i := 0; i < 4000000; i++ {
				x = inlined(x)
			}
			println(x)
		}
	END
	# Go before 1.20 has no PGO, and does not store these lines.
	known=1
	[[ $(go env GOVERSION) != go1.1[0-9]* ]] || known=0
	GOFLAGS=-buildvcs=false go build -o app main.go
	"$EBPROF" --as-root -o direct.pb.gz -o saved.json.gz -- ./app
	"$EBPROF" report -o converted.pb.gz saved.json.gz
	"$EBPROF" report -o again.pb.gz direct.pb.gz
	for file in direct converted again; do
		run -0 go tool pprof -raw -symbolize=none "$file.pb.gz"
		assert_matches "$output" "main.mix [^ ]+ s=$((4 * known))[^0-9]"
		assert_matches "$output" "main.inlined [^ ]+ s=$((11 * known))[^0-9]"
		assert_matches "$output" "main.main [^ ]+ s=$((15 * known))[^0-9]"
	done
}
