/* An agent that lists a JVM's compiled methods in ./jit-PID.dump, under names such as "LHot;fib". It needs no
 * JDK header: JVMTI's tables are fixed. */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define JITDUMP_MAGIC 0x4a695444

#define JVMTI_VERSION 0x30010000
#define CAN_REPORT_COMPILED_METHODS (1U << 27)
#define FIRST_EVENT 50
#define COMPILED_METHOD_LOAD 68

typedef const struct jvmti_functions *jvmti_env;
typedef const struct vm_functions *java_vm;

struct jvmti_functions {
	void *function_1;
	int (*set_event_notification_mode)(jvmti_env *env, int is_on, int event, void *thread, ...);
	void *functions_3_to_47[45];
	int (*get_class_signature)(jvmti_env *env, void *class, char **signature, char **generic);
	void *functions_49_to_63[15];
	int (*get_method_name)(jvmti_env *env, void *method, char **name, char **signature, char **generic);
	int (*get_method_declaring_class)(jvmti_env *env, void *method, void **class);
	void *functions_66_to_121[56];
	int (*set_event_callbacks)(jvmti_env *env, void *const *callbacks, int size);
	void *functions_123_to_141[19];
	int (*add_capabilities)(jvmti_env *env, const uint32_t *bits);
};

struct vm_functions {
	void *before[6];
	int (*get_env)(java_vm *vm, jvmti_env **env, int version);
};

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time_ns, flags;
};

struct code_load {
	uint32_t type, size;
	uint64_t time_ns;
	uint32_t pid, tid;
	uint64_t mapped_at, address, code_size, index;
};

static int dump;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void list_method(jvmti_env *env, void *method, int code_size, const void *code)
{
	static uint64_t count;
	char *class_name, *method_name, name[1024];
	void *class;

	if ((*env)->get_method_declaring_class(env, method, &class) ||
	    (*env)->get_class_signature(env, class, &class_name, NULL) ||
	    (*env)->get_method_name(env, method, &method_name, NULL, NULL))
		return;
	snprintf(name, sizeof(name), "%s%s", class_name, method_name);

	struct code_load load = { .size = sizeof(load) + strlen(name) + 1 + code_size,
				  .time_ns = now_ns(),
				  .pid = getpid(),
				  .tid = gettid(),
				  .mapped_at = (uintptr_t)code,
				  .address = (uintptr_t)code,
				  .code_size = code_size,
				  .index = count++ };
	struct iovec parts[] = { { &load, sizeof(load) },
				 { name, strlen(name) + 1 },
				 { (void *)code, code_size } };

	if (writev(dump, parts, 3) < 0)
		_exit(1);
}

int Agent_OnLoad(java_vm *vm);

int Agent_OnLoad(java_vm *vm)
{
	struct file_header header = { JITDUMP_MAGIC, 1, sizeof(header), EM_X86_64, 0, getpid(), now_ns(), 0 };
	const uint32_t capabilities[4] = { CAN_REPORT_COMPILED_METHODS };
	void *const callbacks[] = { [COMPILED_METHOD_LOAD - FIRST_EVENT] = list_method };
	jvmti_env *env;
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	/* A profiler finds the file by this mapping. */
	return write(dump, &header, sizeof(header)) < 0 ||
	       mmap(NULL, sizeof(header), PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED ||
	       (*vm)->get_env(vm, &env, JVMTI_VERSION) || (*env)->add_capabilities(env, capabilities) ||
	       (*env)->set_event_callbacks(env, callbacks, sizeof(callbacks)) ||
	       (*env)->set_event_notification_mode(env, 1, COMPILED_METHOD_LOAD, NULL);
}
