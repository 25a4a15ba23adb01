#include "profile/classify/wait_causes.h"

#include "profile/classify/own_code.h"
#include "profile/classify/state_frames.h"
#include "profile/classify/wildcards.h"

struct cause_rule {
	enum wait_cause cause;
	bool is_final; /* if not, it holds only until the next frame of the program's or a library's */
	wildcards names;
};

/* The outermost frame that has a rule decides: a condition variable takes a lock, and a queue has both. */
static const struct cause_rule rules[] = {
	{ CAUSE_LOCK, true,
	  ANY_OF("pthread_mutex_lock*", "pthread_mutex_*edlock*", "*_pthread_mutex_lock*",
		 "pthread_rwlock_*lock*", "*_pthread_rwlock_*lock*", "*lll_lock_wait*",
		 "std::sys::*::lock_contended", "std::sys::*::*_contended", "parking_lot::raw_*::lock_*slow",
		 "absl::*Mutex::LockSlow*", "ObjectMonitor::enter*", "java.util.concurrent.locks.*Lock.lock*",
		 "System.Threading.Monitor.*Enter*", "System.Threading.Lock.*Enter*",
		 "PyThread_acquire_lock*", "lock_PyThread_acquire_lock", "_PyMutex_LockTimed*", "*Mutex#lock",
		 "XactLockTableWait", "LockTuple", "LockRelation*", "LockAcquire*", "ProcSleep",
		 "LWLockAcquire*", "erts_proc_lock_failed", "ethr_rwmutex_r*lock") },
	{ CAUSE_OTHER, true,
	  ANY_OF("pthread_cond_*", "*_pthread_cond_*", "Condition.wait", "Thread.join",
		 "Thread._wait_for_tstate_lock", "_shutdown", "java.*$ConditionObject.await*",
		 "java.lang.Object.wait*", "[[]waiting for the GIL]") },
	{ CAUSE_NO_WORK, true,
	  ANY_OF("Queue.get", "_queue_SimpleQueue_get*", "[[]_queue.cpython*", "Queue._feed",
		 "Pool._handle_*", "Arbiter.sleep", "SyncWorker.wait", "*Queue#pop",
		 "java.*.ThreadPoolExecutor.getTask", "org.apache.*.ThreadPoolExecutor.getTask",
		 "java.*.ForkJoinPool.awaitWork", "java.lang.ref.ReferenceQueue.remove*", "CompileQueue::get",
		 "WatcherThread::run", "ConcurrentGCThread::run", "ServiceThread::*",
		 "MonitorDeflationThread::*", "VMThread::wait_for_operation", "runtime.find[Rr]unnable",
		 "runtime.stopm", "runtime.stoplockedm", "runtime.sysmon", "runtime.templateThread",
		 "node::*::BlockingPop", "tokio::*::park_timeout", "background_thread_entry",
		 "scheduler_wait*", "erts_check_io", "erts_sys_main_thread",
		 "System.Threading.LowLevelLifoSemaphore.Wait*") },
	{ CAUSE_NO_WORK, false, ANY_OF("_worker", "BaseServer.serve_forever", "bioProcessBackgroundJobs") },
};

static const char *const event_loops[] = {
	"BaseEventLoop._run_once",       "Runner.run",         "uv_run", "aeMain",
	"ngx_process_events_and_timers", "event_base_loop",    "ev_run", "g_main_context_dispatch*",
	"io.netty.*EventLoop.run",       "tokio::*::run_task", NULL
};

struct step {
	const struct cause_rule *rule; /* or NULL */
	stack_id frame;                /* that has matched it */
	bool is_in_event_loop;
};

static struct step step_of_function(const char *name)
{
	struct step step = { .is_in_event_loop = wildcards_match(event_loops, name) };

	for (size_t i = 0; i < ARRAY_LEN(rules) && !step.rule; i++)
		step.rule = wildcards_match(rules[i].names, name) ? &rules[i] : NULL;
	return step;
}

/* poll() and select() are not here, because that is also how a client waits for its answer. */
static enum wait_cause cause_of_call(const char *call)
{
	if (wildcards_match(ANY_OF("epoll_wait", "epoll_pwait*", "accept*", "io_uring_enter", "*sigtimedwait",
				   "pause"),
			    call))
		return CAUSE_NO_WORK;
	return wildcards_match(ANY_OF("flock", "fcntl*"), call) ? CAUSE_LOCK : CAUSE_OTHER;
}

struct wait_reason *wait_causes_find(const struct profile *profile, const uint8_t *owners,
				     const struct system_calls *calls)
{
	struct wait_reason *reasons = xcalloc(profile->stacks.len, sizeof(*reasons));
	AUTO_FREE struct step *functions = xcalloc(profile->functions.len, sizeof(*functions));
	AUTO_FREE struct step *stacks = xcalloc(profile->stacks.len, sizeof(*stacks));
	AUTO_FREE bool *has_ended = xcalloc(profile->stacks.len, sizeof(*has_ended));

	for (function_id id = 0; id < profile->functions.len; id++) {
		const struct profile_function *function = &profile->functions.items[id];

		/*
		 * A script's own names, such as Runner.run, may be those of the standard library by chance.
		 */
		if (function->kind == KIND_NATIVE || owners[id] != OWNER_PROGRAM)
			functions[id] = step_of_function(profile_text(profile, function->name));
	}
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent;
		function_id function = profile_leaf(profile, id) - profile->functions.items;
		struct step *step = &stacks[id];

		reasons[id] = reasons[parent];
		has_ended[id] = has_ended[parent];
		if (has_ended[id])
			continue;
		*step = stacks[parent];
		if (!step->rule || (!step->rule->is_final && owners[function] >= OWNER_LIBRARY)) {
			step->rule = functions[function].rule;
			step->frame = step->rule ? id : 0;
		}
		step->is_in_event_loop |= functions[function].is_in_event_loop;
		has_ended[id] = wait_is_state_name(profile_text(profile, profile_leaf(profile, id)->name));
		if (has_ended[id])
			reasons[id] = (struct wait_reason){
				step->frame,
				step->rule ? step->rule->cause : cause_of_call(system_calls_name(calls, id)),
				step->is_in_event_loop
			};
	}
	return reasons;
}
