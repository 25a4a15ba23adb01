# shellcheck shell=bash
# .NET from conda-forge, for cases that have the tag test-all. Load it after helpers.

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
# A killed process would leave its sockets in /tmp.
export DOTNET_EnableDiagnostics=0

# use_dotnet VERSION: sets DOTNET to its launcher, and DOTNET_HOME, FRAMEWORK and SDK.
# CSC is COMPILER with the framework's references.
use_dotnet() {
	local references
	DOTNET_VERSION=$1
	DOTNET_HOME=$(conda_package "dotnet-sdk=$1")/lib/dotnet
	DOTNET=$DOTNET_HOME/dotnet
	# shellcheck disable=SC2034 # for the suites
	FRAMEWORK=$(echo "$DOTNET_HOME"/shared/Microsoft.NETCore.App/*)
	SDK=$(echo "$DOTNET_HOME"/sdk/*)
	references=("$DOTNET_HOME"/packs/Microsoft.NETCore.App.Ref/*/ref/*/System*.dll)
	# Run like this, the compiler starts no build server.
	COMPILER=(unshare -n "$DOTNET" "$SDK/Roslyn/bincore/csc.dll" -nologo -optimize -unsafe)
	CSC=("${COMPILER[@]}" "${references[@]/#/-r:}")
}

# compile_csharp FOLDER NAME [FLAG...]: builds tests/workloads/NAME.cs as FOLDER/NAME.dll.
compile_csharp() {
	mkdir -p "$1"
	"${CSC[@]}" -debug:portable "-out:$1/$2.dll" "${@:3}" "$WORKLOADS/$2.cs"
	jq -n --arg version "$DOTNET_VERSION.0.0" '{runtimeOptions: {framework: {name: "Microsoft.NETCore.App", $version}}}' \
		>"$1/$2.runtimeconfig.json"
}
