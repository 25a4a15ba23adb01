#include "profile/classify/own_code.h"

#include "profile/classify/state_frames.h"
#include "profile/classify/wildcards.h"

struct owner_rules {
	wildcards modules; /* the name of a native file */
	wildcards paths;   /* of a source file, or a native one */
	wildcards native_names;
	wildcards language_names; /* of code that is interpreted, or compiled by a JIT */
};

static const struct owner_rules platform = {
	.modules = ANY_OF("libc.so*", "libc-*", "libc.musl*", "libm.so*", "libm-*", "libpthread*", "libdl*",
			  "librt*", "ld-*", "libgcc*", "libstdc++*", "libc++*", "libgomp*", "libomp*",
			  "libiomp*", "libuv*", "libevent*", "[[]*]", "java", "libjvm.so*", "libjli.so",
			  "libjava.so", "libnio.so", "libnet.so", "python", "python[23]*", "libpython*",
			  "node", "nodejs", "libnode*", "ruby", "ruby[0-9]*", "libruby*", "php", "php[0-9]*",
			  "php-*", "libphp*", "opcache.so", "dotnet", "libcoreclr.so", "libclr*", "libhost*",
			  "libSystem.*", "beam.*", "erl_child_setup", "perl", "perl5*", "libperl*", "lua",
			  "lua5*", "luajit*", "liblua[5.j-]*"),
	.paths = ANY_OF("/usr/include/*", "*/include/c++/*", "/rustc/*", "library/*/src/*",
			"*/lib/python[23]*/*", "<frozen *", "*/lib/ruby/*", "<internal:*", "node:*", "(eval)",
			"*/perl/5.*", "*/perl-base/*", "*/core_perl/*", "*/share/luajit*/jit/*",
			"*/lib/perl5/5.*", "*runtime/*.s", "*internal/bytealg/*"),
	.native_names = ANY_OF(
		/* C, C++ and Rust, for static binaries. */
		"_start", "__*", "_IO_*", "_int_*", "pthread_*", "start_thread", "clone", "clone3", "futex*",
		"lll_*", "sem_*", "epoll_*", "syscall", "read", "write", "poll", "ppoll", "select", "accept",
		"accept4", "recv", "recvmsg", "sleep", "usleep", "nanosleep", "clock_nanosleep", "pause",
		"wait4", "waitpid", "fsync", "fdatasync", "malloc", "free", "memcpy", "memset",
		"operator new*", "operator delete*", "uv_*", "v8::*", "node::*", "std::*", "void std::*",
		"core::*", "alloc::*", "<std::*", "<core::*", "<alloc::*", "<? as *", "<&*", "parking_lot*",
		"boost::*", "absl::*",
		/* Go's standard packages. */
		"runtime[./]*", "internal/*", "vendor/*", "sync[./]*", "syscall.*", "time.*", "os[./]*",
		"io[./]*", "net[./]*", "bufio.*", "bytes.*", "strings.*", "strconv.*", "fmt.*", "log[./]*",
		"math[./]*", "sort.*", "slices.*", "maps.*", "reflect.*", "regexp[./]*", "context.*",
		"errors.*", "unicode[./]*", "encoding/*", "crypto[./]*", "compress/*", "container/*",
		"database/*", "hash[./]*", "html[./]*", "text/*", "path[./]*", "mime[./]*", "archive/tar.*",
		"archive/zip.*", "cmp.*", "debug/*", "embed.*", "expvar.*", "flag.*", "go/*", "image[./]*",
		"index/suffixarray.*", "iter.*", "plugin.*", "testing[./]*", "unique.*", "weak.*", "type:*",
		"type..*"),
	.language_names = ANY_OF(
		"java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "kotlin.*", "scala.*", "clojure.*",
		"System.*", "Interop*", "Interpreter", "call_stub", "Builtin*",
		/* Erlang/OTP's most used modules, and Elixir's. A file's name does not say whose it is. */
		"process_main", "helper_stub", "erlang:*/*", "erts_*:*/*", "erl_*:*/*", "prim_*:*/*",
		"init:*/*", "zlib:*/*", "gen:*/*", "gen_*:*/*", "proc_lib:*/*", "supervisor:*/*", "sys:*/*",
		"application*:*/*", "code:*/*", "code_server:*/*", "logger*:*/*", "lists:*/*", "maps:*/*",
		"sets:*/*", "gb_*:*/*", "ordsets:*/*", "orddict:*/*", "dict:*/*", "queue:*/*", "array:*/*",
		"proplists:*/*", "ets:*/*", "dets*:*/*", "disk_log*:*/*", "mnesia*:*/*", "binary:*/*",
		"string:*/*", "unicode*:*/*", "re:*/*", "base64:*/*", "json:*/*", "uri_string:*/*", "io:*/*",
		"io_lib*:*/*", "file:*/*", "file_*server:*/*", "filename:*/*", "filelib:*/*",
		"raw_file_io*:*/*", "os:*/*", "timer:*/*", "calendar:*/*", "rand:*/*", "inet*:*/*",
		"socket:*/*", "rpc:*/*", "erpc:*/*", "pg:*/*", "crypto:*/*", "public_key:*/*", "ssl*:*/*",
		"tls_*:*/*", "elixir*:*/*", "Kernel.*/*", "Enum.*/*", "anonymous fn/* in Enum.*",
		"Enumerable.*/*", "Stream.*/*", "anonymous fn/* in Stream.*", "List.*/*", "Map.*/*",
		"MapSet.*/*", "Keyword.*/*", "Access.*/*", "String.*/*", "Regex.*/*", "Integer.*/*", "IO.*/*",
		"File.*/*", "Inspect.*/*", "Code.*/*", "Logger.*/*", "Process.*/*", "GenServer.*/*",
		"Task.*/*", "Agent.*/*", "Registry.*/*"),
};

static const struct owner_rules libraries = {
	.paths = ANY_OF("*/site-packages/*", "*/dist-packages/*", "*/node_modules/*", "/usr/share/nodejs/*",
			"*/gems/*", "*/vendor/*", "/usr/share/php/*", "/usr/share/perl5/*", "*/share/lua/5.*",
			"*/lualib/*", "*-linux-gnu/perl5/*", "*/site_perl/*", "*/vendor_perl/*",
			"*/local/lib/perl5/*", "*/.cargo/registry/*", "*/.cargo/git/*", "*/pkg/mod/*",
			"*@v[0-9]*", "*/third_party/*", "/usr/lib*.so*", "/lib*.so*", "/nix/store/*.so*",
			"*conda*/lib/*.so*", "*/envs/*/lib/*.so*"),
	.native_names = ANY_OF("tokio::*", "<tokio::*", "hyper::*", "<hyper::*", "axum::*", "<axum::*",
			       "tower*::*", "<tower*", "futures*::*", "<futures*", "serde*::*", "<serde*",
			       "hashbrown::*", "<hashbrown::*", "rayon*::*", "<rayon*", "mio::*",
			       "google::protobuf::*", "grpc*::*", "golang.org/*", "google.golang.org/*"),
	.language_names =
		ANY_OF("org.apache.*", "org.springframework.*", "org.eclipse.*", "org.hibernate.*",
		       "org.slf4j.*", "org.postgresql.*", "io.netty.*", "io.grpc.*", "com.google.*",
		       "com.fasterxml.*", "com.mysql.*", "com.zaxxer.*", "ch.qos.*", "jakarta.*", "kotlinx.*",
		       "reactor.*", "akka.*", "okhttp3.*", "Microsoft.*", "Newtonsoft.*", "cowboy*:*/*",
		       "cow_*:*/*", "ranch*:*/*", "telemetry:*/*", "Phoenix.*/*", "Plug.*/*", "Bandit.*/*",
		       "ThousandIsland.*/*", "Ecto.*/*", "DBConnection.*/*", "Postgrex.*/*", "Jason.*/*"),
};

enum text_match {
	IS_TRIED = 1,
	IS_PLATFORM_PATH = 2,
	IS_LIBRARY_PATH = 4,
	IS_PLATFORM_MODULE = 8,
	IS_CHOSEN = 16, /* by the user's patterns */
};

struct classifier {
	const struct profile *profile;
	const struct view *view;
	uint8_t *places; /* by string_id of a file or module, which many functions share: enum text_match */
};

static uint8_t match_place(const struct classifier *classifier, string_id id)
{
	const char *text = profile_text(classifier->profile, id);

	if (!classifier->places[id])
		classifier->places[id] = IS_TRIED |
					 (wildcards_match(platform.paths, text) ? IS_PLATFORM_PATH : 0) |
					 (wildcards_match(libraries.paths, text) ? IS_LIBRARY_PATH : 0) |
					 (wildcards_match(platform.modules, text) ? IS_PLATFORM_MODULE : 0) |
					 (id && view_matches(&classifier->view->own, text) ? IS_CHOSEN : 0);
	return classifier->places[id];
}

static enum code_owner owner_by_rules(const struct profile_function *function, const char *name,
				      uint8_t paths, uint8_t module)
{
	bool is_native = function->kind == KIND_NATIVE;
	/* An interpreter's method without a source file is written in C. */
	bool is_built_in = function->kind == KIND_INTERPRETED && !function->file;

	if (((is_native || is_built_in) && (module & IS_PLATFORM_MODULE)) ||
	    wildcards_match(is_native ? platform.native_names : platform.language_names, name))
		return OWNER_PLATFORM;
	/* Installed packages lie inside the folder of the standard library. */
	if ((paths & IS_LIBRARY_PATH) ||
	    wildcards_match(is_native ? libraries.native_names : libraries.language_names, name))
		return OWNER_LIBRARY;
	if (paths & IS_PLATFORM_PATH)
		return OWNER_PLATFORM;
	/* Such code is a stub of the runtime's, or stands for frames that could not be read. */
	return !is_native && (function->flags & FUNCTION_UNNAMED) ? OWNER_PLATFORM : OWNER_PROGRAM;
}

static enum code_owner owner_of(const struct classifier *classifier, const struct profile_function *function)
{
	const struct profile *profile = classifier->profile;
	const struct profile_module *module = &profile->modules.items[function->module];
	const char *name = profile_text(profile, function->name);

	if (function->kind == KIND_LABEL || function->kind == KIND_KERNEL)
		return function->kind == KIND_KERNEL ? OWNER_KERNEL : OWNER_NONE;

	uint8_t paths = match_place(classifier, function->file);

	/* The module of other code is that of its interpreter. */
	if (function->kind == KIND_NATIVE)
		paths |= match_place(classifier, module->path ?: module->name);

	enum code_owner owner = owner_by_rules(function, name, paths, match_place(classifier, module->name));

	if (!classifier->view->own.len)
		return owner;
	if ((paths & IS_CHOSEN) || view_matches(&classifier->view->own, name))
		return OWNER_PROGRAM;
	return MIN(owner, OWNER_LIBRARY);
}

uint8_t *own_code_owners(const struct profile *profile, const struct view *view)
{
	AUTO_FREE uint8_t *places = xcalloc(profile->strings.strings.len, sizeof(*places));
	const struct classifier classifier = { profile, view, places };
	uint8_t *owners = xcalloc(profile->functions.len, sizeof(*owners));

	for (function_id id = 0; id < profile->functions.len; id++)
		owners[id] = owner_of(&classifier, &profile->functions.items[id]);
	return owners;
}

stack_id *own_code_nearest(const struct profile *profile, const uint8_t *owners)
{
	stack_id *nearest = xcalloc(profile->stacks.len, sizeof(*nearest));
	AUTO_FREE bool *has_ended = xcalloc(profile->stacks.len, sizeof(*has_ended));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent;
		const struct profile_function *function = profile_leaf(profile, id);

		has_ended[id] =
			has_ended[parent] || (function->kind == KIND_LABEL &&
					      wait_is_state_name(profile_text(profile, function->name)));
		nearest[id] = !has_ended[id] && owners[function - profile->functions.items] == OWNER_PROGRAM
				      ? id
				      : nearest[parent];
	}
	return nearest;
}

bool function_is_startup(const struct profile *profile, const struct profile_function *function)
{
	wildcards native = ANY_OF("_start", "start_thread", "clone", "clone3", "__clone", "__clone3",
				  "runtime.goexit", "runtime.main", "ret_from_fork", "ret_from_fork_asm",
				  "kthread", "__libc_start_*", "[[]libc.so*", "call_stub");
	wildcards in_jvm = ANY_OF("thread_native_entry*", "java_start*", "Thread::call_run*",
				  "JavaThread::run*", "JavaThread::thread_main_inner*", "thread_entry*",
				  "JavaCalls::*", "jni_CallStaticVoidMethod*", "jni_invoke_static*");
	const char *name = profile_text(profile, function->name);
	const char *module = profile_text(profile, profile->modules.items[function->module].name);

	return wildcards_match(native, name) || text_starts_with(module, "libjli.so") ||
	       (text_starts_with(module, "libjvm.so") && wildcards_match(in_jvm, name));
}
