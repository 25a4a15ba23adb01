#include "profile/classify/activity_rules.h"

#include "base/alloc.h"

static const char *const libjvm[] = { "libjvm.so*", NULL };
static const char *const coreclr[] = { "libcoreclr.so", "libclrgc*.so", NULL };
static const char *const beam[] = { "beam.*", NULL };
static const char *const ruby[] = { "libruby*", "ruby*", NULL };

static const char java_heap[] = "allocate less, or give the JVM a larger heap with -Xmx";
static const char dotnet_heap[] = "allocate less, or raise DOTNET_GCgen0size";
static const char ruby_heap[] = "allocate less, or raise RUBY_GC_HEAP_GROWTH_FACTOR";
static const char lua_heap[] =
	"make fewer tables and strings, or raise the collector's pause with collectgarbage()";
static const char warming_up[] = "that is normal soon after the start, so record again later";
static const char allocating[] = "allocate less often: reuse buffers, and reserve their size in advance";
static const char openmp[] = "balance the work, lower OMP_NUM_THREADS, or set OMP_WAIT_POLICY=passive";
static const char contention[] =
	"threads contend for a lock: use fewer of them, or hold the lock for less time";
static const char importing[] = "load modules only where they are needed, or keep the process running";

const struct activity_rule thread_rules[] = {
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, libjvm,
	  ANY_OF("GC Thread#*", "G1 Conc#*", "G1 Refine#*", "G1 Main Marker", "G1 Service", "ZWorker*",
		 "ZDriver*", "ZDirector", "XWorker*", "Shenandoah *"),
	  java_heap },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, libjvm,
	  ANY_OF("C[12] CompilerThre*", "JVMCI*", "Sweeper thread"), warming_up },
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, coreclr, ANY_OF(".NET Server GC", ".NET BGC"), dotnet_heap },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, coreclr, ANY_OF(".NET Tiered*"), warming_up },
};

const size_t thread_rule_count = ARRAY_LEN(thread_rules);

_Static_assert(ARRAY_LEN(thread_rules) <= 8 * sizeof(thread_rule_set), "each has a bit in a set");

const struct activity_rule activity_rules[] = {
	/* Java */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, libjvm,
	  ANY_OF("ConcurrentGCThread::*", "GangWorker::*", "WorkerThread::*", "GCTaskThread::*",
		 "VM_GC_Operation::*", "VM_G1*", "VM_Gen*", "VM_Parallel*", "VM_Serial*", "VM_CMS*",
		 "VM_CGC*", "VM_CollectFor*", "VM_[XZ][A-Z]*", "VM_Shenandoah*", "G1*", "ConcurrentG1*",
		 "ConcurrentMark*", "[XZ]Barrier*", "Shenandoah*"),
	  java_heap },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, libjvm, ANY_OF("CompileBroker::*", "NMethodSweeper::*"),
	  warming_up },
	{ ACTIVITY_SPINNING, SCOPE_CALLEES, CODE_NATIVE, libjvm,
	  ANY_OF("SpinPause", "ObjectMonitor::[Tt]ry*pin*"), contention },
	{ ACTIVITY_VM, SCOPE_CALLEES, CODE_NATIVE, .modules = libjvm },

	/* .NET */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, coreclr,
	  ANY_OF("WKS::GCHeap::GarbageCollect*", "SVR::GCHeap::GarbageCollect*",
		 "WKS::gc_heap::garbage_collect"),
	  dotnet_heap },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, ANY_OF("libclrjit.so"), NULL, warming_up },
	{ ACTIVITY_VM, SCOPE_CALLEES, CODE_NATIVE, .modules = coreclr },

	/* Go */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, NULL,
	  ANY_OF("runtime.gcBgMarkWorker*", "runtime.gcAssistAlloc*", "runtime.gcDrain*", "runtime.gcStart*",
		 "runtime.gcMark*", "runtime.bgsweep", "runtime.bgscavenge", "runtime.sweepone",
		 "runtime.(?sweepLocked).sweep", "runtime.wbBufFlush*", "runtime.gcWriteBarrier*"),
	  "allocate less, or raise GOGC or GOMEMLIMIT" },
	{ ACTIVITY_ALLOCATOR, SCOPE_CALLEES, CODE_NATIVE, NULL, ANY_OF("runtime.mallocgc*"), allocating },

	/* V8 */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, NULL,
	  ANY_OF("v8::internal::Heap::CollectGarbage*", "v8::internal::Heap::PerformGarbageCollection",
		 "v8::internal::Scavenger*", "v8::internal::ConcurrentMarking::*",
		 "v8::internal::IncrementalMarking*", "v8::internal::M*Collector::*",
		 "v8::internal::Sweeper::*", "v8::internal::*Evacuat*",
		 "v8::internal::PointersUpdatingJob::*"),
	  "allocate less, or raise Node's --max-semi-space-size and --max-old-space-size" },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, NULL,
	  ANY_OF("v8::internal::OptimizedCompilationJob::*", "v8::internal::compiler::*",
		 "v8::internal::maglev::*", "v8::internal::baseline::*", "v8::internal::Compiler::Compile*"),
	  warming_up },
	/* Not require() itself: many programs do all their work inside it. */
	{ ACTIVITY_IMPORTS, SCOPE_ALL, CODE_LANGUAGE, NULL,
	  ANY_OF("wrapSafe node:*", "Module._resolveFilename *"), importing },

	/* Python */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, ANY_OF("python*", "libpython*"),
	  ANY_OF("gc_collect*", "_PyGC_Collect*", "_Py_RunGC*", "collect_with_callback*",
		 "collect_generations*"),
	  "make fewer objects, or call gc.freeze() or gc.set_threshold()" },
	{ ACTIVITY_IMPORTS, SCOPE_ALL, CODE_LANGUAGE, NULL, ANY_OF("_find_and_load"), importing },

	/* Ruby */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, ruby, ANY_OF("gc_*", "garbage_collect*", "rb_gc_mark*"),
	  ruby_heap },
	{ ACTIVITY_GC, SCOPE_ALL, CODE_LABEL, NULL, ANY_OF("[[]garbage collection]"), ruby_heap },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, ruby,
	  ANY_OF("yjit::*", "zjit::*", "rb_zjit_compile*", "branch_stub_hit", "gen_entry_point",
		 "rb_yjit_compile*", "rb_yjit_gen*"),
	  warming_up },
	{ ACTIVITY_IMPORTS, SCOPE_CALLEES, CODE_LANGUAGE, NULL, ANY_OF("Kernel#require*"), importing },

	/* PHP */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, NULL, ANY_OF("zend_gc_collect_cycles*"),
	  "make fewer cycles of references, or call gc_disable() around a batch of work" },
	{ ACTIVITY_IMPORTS, SCOPE_CALLEES, CODE_NATIVE, ANY_OF("php*", "libphp*"), ANY_OF("compile_file"),
	  "PHP is compiling its files again: turn on opcache" },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, NULL,
	  ANY_OF("zend_jit_compile_*", "zend_jit_op_array*", "zend_jit_script*", "zend_real_jit_func*"),
	  warming_up },

	/* Perl runs each `use` in a block of this name. */
	{ ACTIVITY_IMPORTS, SCOPE_ALL, CODE_LANGUAGE, NULL, ANY_OF("*::BEGIN"), importing },
	{ ACTIVITY_IMPORTS, SCOPE_CALLEES, CODE_LANGUAGE, NULL, ANY_OF("CORE::require"), importing },

	/* Lua */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, NULL,
	  ANY_OF("luaC_step", "luaC_forcestep", "luaC_fullgc", "lua_gc"), lua_heap },
	{ ACTIVITY_GC, SCOPE_ALL, CODE_LABEL, NULL, ANY_OF("[[]Lua garbage collection]"), lua_heap },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_LABEL, NULL, ANY_OF("[[]LuaJIT compiler]"), warming_up },
	{ ACTIVITY_IMPORTS, SCOPE_CALLEES, CODE_NATIVE, NULL, ANY_OF("lua_load", "lua_loadx"),
	  "Lua is compiling source code: load each chunk once, and keep its function" },

	/* Erlang */
	{ ACTIVITY_GC, SCOPE_ALL, CODE_NATIVE, beam,
	  ANY_OF("erts_garbage_collect*", "erts_gc_after_bif_call*"),
	  "allocate less, or raise min_heap_size for the processes that collect most" },
	{ ACTIVITY_JIT, SCOPE_ALL, CODE_NATIVE, beam, ANY_OF("erts_prepare_loading"), warming_up },
	{ ACTIVITY_SPINNING, SCOPE_SELF, CODE_NATIVE, beam, ANY_OF("scheduler_wait*"),
	  "Erlang's schedulers spin before they sleep: start it with +sbwt none +sbwtdcpu none +sbwtdio none" },
	{ ACTIVITY_VM, SCOPE_CALLEES, CODE_NATIVE, beam, .names = ANY_OF("erts_schedule") },
	{ ACTIVITY_ALLOCATOR, SCOPE_CALLEES, CODE_NATIVE, beam, ANY_OF("erts_alcu_*"), allocating },

	/* A runtime has called the program back. */
	{ ACTIVITY_APPLICATION, SCOPE_CALLEES, .code = CODE_LANGUAGE },

	/* Native code. The OpenMP libraries are often stripped, and spend their own time nearly all in
	   waiting. */
	{ ACTIVITY_SPINNING, SCOPE_SELF, CODE_NATIVE, ANY_OF("libgomp*", "libomp*", "libiomp*"), NULL,
	  openmp },
	{ ACTIVITY_SPINNING, SCOPE_CALLEES, CODE_NATIVE, NULL,
	  ANY_OF("pthread_spin_lock", "__pthread_spin_lock", "runtime.procyield*", "perform_spin_delay",
		 "s_lock", "ut_delay"),
	  contention },
	{ ACTIVITY_ALLOCATOR, SCOPE_CALLEES, CODE_NATIVE,
	  ANY_OF("libjemalloc*", "libtcmalloc*", "libmimalloc*"), NULL, allocating },
	{ ACTIVITY_ALLOCATOR, SCOPE_CALLEES, CODE_NATIVE, NULL,
	  ANY_OF("malloc", "calloc", "realloc", "free", "cfree", "posix_memalign", "aligned_alloc",
		 "_int_malloc", "_int_free*", "__libc_*alloc*", "__libc_free*", "__GI___libc_*alloc",
		 "__GI___libc_free", "operator new*", "operator delete*", "je_*", "_rjem_*", "mi_*alloc*",
		 "mi_free", "_PyObject_Malloc", "_PyObject_Free", "_emalloc*", "_efree*", "_erealloc*",
		 "_ecalloc", "zend_mm_*"),
	  allocating },

	/* The kernel */
	{ ACTIVITY_KERNEL, SCOPE_SELF, CODE_LABEL, .names = ANY_OF("[[]kernel, not sampled]") },
	{ ACTIVITY_SPINNING, SCOPE_CALLEES, CODE_KERNEL, NULL,
	  ANY_OF("do_sched_yield", "__*_sys_sched_yield"),
	  "threads call sched_yield() in a loop: make them sleep until there is work" },
	{ ACTIVITY_SPINNING, SCOPE_CALLEES, CODE_KERNEL, NULL,
	  ANY_OF("*queued_spin_lock_slowpath", "osq_lock", "rwsem_spin_on_owner", "mutex_spin_on_owner"),
	  "threads contend for a lock in the kernel: the paths show which" },
	{ ACTIVITY_PAGE_FAULTS, SCOPE_CALLEES, CODE_KERNEL, NULL,
	  ANY_OF("asm_exc_page_fault", "exc_page_fault", "page_fault", "do_page_fault", "do_mem_abort",
		 "handle_mm_fault"),
	  "memory is touched for the first time: reuse it, or use huge pages" },
	{ ACTIVITY_SYSTEM_CALLS, SCOPE_CALLEES, CODE_KERNEL, NULL,
	  .names = ANY_OF("entry_SYSCALL*", "do_syscall_64", "el0_svc*", "__x64_sys_*", "__arm64_sys_*") },
};

const size_t activity_rule_count = ARRAY_LEN(activity_rules);

const struct system_call_rule system_call_rules[] = {
	{ "opening and closing connections", ANY_OF("accept*", "connect"),
	  ANY_OF("close", "shutdown", "socket", "epoll_ctl", "setsockopt", "getsockopt"),
	  "keep connections open, with keep-alive or a pool" },
	{ "starting and ending processes", ANY_OF("clone*", "fork", "vfork", "execve*"),
	  ANY_OF("exit*", "wait4", "waitid"), "do more work in each process, or keep a pool of them" },
	{ "mapping and unmapping memory", ANY_OF("mmap*", "munmap", "madvise", "brk", "mremap", "mprotect"),
	  NULL, "reuse memory, or stop the allocator from returning it so soon" },
	{ "waiting for and waking threads", ANY_OF("futex*"), NULL,
	  "hand work over in larger pieces, or use fewer threads" },
};

const size_t system_call_rule_count = ARRAY_LEN(system_call_rules);
