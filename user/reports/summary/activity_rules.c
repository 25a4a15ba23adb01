#include "reports/summary/activity_rules.h"

#include "base/alloc.h"

#define ANY_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define LIBJVM "libjvm.so*"

const struct activity_rule activity_rules[] = {
	/* Threads decide where the library has no symbols, or a stack is incomplete. */
	{ "Java", ACTIVITY_GC, RULE_THREAD, NULL,
	  ANY_OF("GC Thread#*", "G1 Conc#*", "G1 Refine#*", "G1 Main Marker", "G1 Service", "ZWorker*",
		 "ZDriver*", "ZDirector", "XWorker*", "Shenandoah *") },
	{ "Java", ACTIVITY_JIT, RULE_THREAD, NULL,
	  ANY_OF("C[12] CompilerThre*", "JVMCI*", "Sweeper thread") },
	{ "Java", ACTIVITY_GC, RULE_FUNCTION, LIBJVM,
	  ANY_OF("ConcurrentGCThread::*", "GangWorker::*", "WorkerThread::*", "GCTaskThread::*",
		 "VM_GC_Operation::*", "VM_G1*", "VM_Gen*", "VM_Parallel*", "VM_Serial*", "VM_CMS*",
		 "VM_CGC*", "VM_CollectFor*", "VM_[XZ][A-Z]*", "VM_Shenandoah*", "G1*", "ConcurrentG1*",
		 "ConcurrentMark*", "[XZ]Barrier*", "Shenandoah*") },
	{ "Java", ACTIVITY_JIT, RULE_FUNCTION, LIBJVM, ANY_OF("CompileBroker::*", "NMethodSweeper::*") },
	{ "Java", ACTIVITY_VM, RULE_FUNCTION, LIBJVM, ANY_OF("*") },
	{ "Java", ACTIVITY_APPLICATION, RULE_LANGUAGE, NULL, ANY_OF("java") },
};

const size_t activity_rule_count = ARRAY_LEN(activity_rules);
