#!/usr/bin/env bats
# The help texts and the manual: their size, and that they agree with the program and the source tree.

load ../lib/helpers

commands() {
	"$EBPROF" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# flags_of ARG...: the flags that `ebprof ARG...` lists, short and long.
flags_of() {
	"$EBPROF" "$@" | grep -oP '^  (-\w, |    )--[a-z-]+' | grep -oP -- '-[\w-]+'
}

all_long_flags() {
	local command
	for command in $(commands); do flags_of "$command" --help-all; done | grep -e '^--' | sort -u
}

pages() {
	find "$ROOT/README.md" "$ROOT/docs" -name '*.md'
}

without_code_blocks() {
	awk '/^ *```/ { inside = !inside; next } !inside' "$1"
}

# The anchors that GitHub gives to the headings of a page.
anchors_of() {
	without_code_blocks "$1" | sed -n 's/^#\+ //p' | tr '[:upper:]' '[:lower:]' | tr -cd 'a-z0-9 _\n-' | tr ' ' -
}

broken_links() {
	local link file
	without_code_blocks "$1" | grep -oP '\]\(\K(?!https?:)[^)]+' | while read -r link; do
		file=$(dirname "$1")/${link%%#*}
		[[ $link != '#'* ]] || file=$1
		if [[ ! -e $file ]] || { [[ $link == *'#'* ]] && ! anchors_of "$file" | grep -qxF -- "${link#*#}"; }; then
			echo "$1: $link"
		fi
	done
}

# Flags in the page's ebprof commands that the subcommand does not have. What follows " -- " is another program's.
unknown_flags() {
	local words word command known
	sed -z 's/\\\n//g' "$1" | grep -oP '(?<![\w/.-])ebprof \K[^`|#>;)]*' | sed -E "s/(^| )--[ '].*//" |
		while read -ra words; do
			[[ " ${words[*]}" == *' -'* ]] || continue
			command=$(commands | grep -xF -- "${words[0]}") || command=record
			known=" $(flags_of "$command" --help-all | tr '\n' ' ') --version "
			for word in "${words[@]}"; do
				[[ $word != -?* || $known == *" ${word%%=*} "* ]] || echo "$1: $command $word"
			done
		done
}

# Paths in backquotes (\x60). One with a capital letter or a * is a pattern, and is not checked.
missing_paths() {
	local path
	grep -oP '\x60\K(bpf|include|user|tests|tools)/[a-z0-9_./-]*(?=\x60)' "$1" | while read -r path; do
		[[ -e $ROOT/$path || $path == tests/node_modules* ]] || echo "$1: $path"
	done
}

on_every_page() {
	local page
	pages | while read -r page; do "$1" "$page"; done
}

@test "every command's --help fits 40 lines of 80 columns, and points to --help-all" {
	assert_equal "$(commands | xargs)" 'record report annotate diff view top doctor'
	assert_equal "$("$EBPROF" --help)" "$("$EBPROF" record -h)"
	for command in $(commands); do
		"$EBPROF" "$command" --help >short
		"$EBPROF" "$command" --help-all >long
		assert_between "$(wc -l <short)" 5 40 "the length of $command --help"
		assert_equal "$(awk 'length > 80' short long)" ''
		[[ $command == doctor ]] || assert_matches "$(tail -n 1 short)" "ebprof ($command )?--help-all$"
		assert_equal "$(flags_of "$command" --help | grep -vxFf <(flags_of "$command" --help-all))" ''
	done
}

@test "help goes to standard output, and ends the parsing of the command line" {
	run -0 --separate-stderr "$EBPROF" -d 1 --help-all --no-such-option
	assert_matches "$output" '--table-memory SIZE.*Formats.*\.folded'
	run -0 --separate-stderr "$EBPROF" -Uh
	assert_equal "$output" "$("$EBPROF" help)"
	run -2 "$EBPROF" --help-all=yes
	assert_matches "$output" 'takes no value'
}

@test "a summary suggests a next command that names the profile, if that is a file" {
	"$EBPROF" report "$ROOT/tests/fixtures/saved-v1.json" -o ebprof.json.gz
	run -0 "$EBPROF" report </dev/null
	assert_equal "${lines[-1]}" 'Next: ebprof report -o flame.html ebprof.json.gz'
	run -0 "$EBPROF" report <ebprof.json.gz
	assert_equal "${lines[-1]}" 'Next: ebprof report -o flame.html PROFILE'
}

@test "--help-all lists every option in the source's tables" {
	grep -rhoP '^\t\{ "\K[a-z-]+(?=", (0|'"'.'"'),)' "$ROOT/user/cli" | sed 's/^/--/' | sort -u >in_source
	assert_at_least "$(wc -l <in_source)" 50 "the number of options"
	assert_equal "$(all_long_flags)" "$(<in_source)"
}

@test "the manual mentions every option" {
	for flag in $(all_long_flags); do
		grep -qE -- "$flag([^a-z-]|$)" "$ROOT"/docs/*.md || echo "$flag"
	done >missing
	assert_equal "$(<missing)" ''
}

@test "every relative link and anchor in the manual resolves" {
	assert_equal "$(on_every_page broken_links)" ''
}

@test "every flag in a command that the manual shows exists" {
	assert_equal "$(on_every_page unknown_flags)" ''
}

@test "every source path that the manual names exists" {
	assert_equal "$(on_every_page missing_paths)" ''
}

@test "the checks of the manual find each kind of mistake" {
	cat >page.md <<-'END'
		# A title, with `--code`
		[good](#a-title-with---code) [good](page.md) [bad](#title) [bad](absent.md)
		`sudo ebprof -p 1 --wal -- make -j8`, `ebprof report --wall`, `user/cli/main.c` and `user/cli/absent.c`
	END
	assert_equal "$(broken_links page.md)" $'page.md: #title\npage.md: absent.md'
	assert_equal "$(unknown_flags page.md)" $'page.md: record --wal\npage.md: report --wall'
	assert_equal "$(missing_paths page.md)" 'page.md: user/cli/absent.c'
}
