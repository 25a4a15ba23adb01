#include "runtimes/hotspot/threads.h"

#define MAX_THREADS 32768
/* Java 25 gives the kernel so many bytes of the start of a long name, and then its end. */
#define KEPT_NAME_BYTES 7

void java_threads_read_layout(struct vm_structs *vm, struct target_memory *memory,
			      const struct jvm_layout *layout, struct java_threads *threads)
{
	vm->has_missed = false;
	heap_layout_read(vm, memory, layout, &threads->heap);
	threads->is_linked = vm_structs_has(vm, "Threads::_thread_list");
	threads->has_handles = vm_structs_has(vm, "OopHandle::_obj") && layout->version >= 16;
	threads->list = vm_structs_get(vm, "Threads::_thread_list|ThreadsSMRSupport::_java_thread_list");
	if (threads->is_linked) {
		threads->thread_next = vm_structs_get(vm, "JavaThread::_next");
	} else {
		threads->list_length = vm_structs_get(vm, "ThreadsList::_length");
		threads->list_threads = vm_structs_get(vm, "ThreadsList::_threads");
	}
	threads->thread_class = vm_structs_get(
		vm, "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]|"
		    "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]");
	threads->string_class = vm_structs_get(
		vm, "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]|"
		    "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]");
	threads->thread_object = vm_structs_get(vm, "JavaThread::_threadObj");
	threads->thread_os_thread = vm_structs_get(vm, "Thread::_osthread|JavaThread::_osthread");
	threads->os_thread_id = vm_structs_get(vm, "OSThread::_thread_id");
	threads->is_readable = !vm->has_missed;
}

static uint32_t tid_of(const struct jvm_reader *reader, const struct java_threads *threads, uint64_t thread)
{
	return jvm_number(reader,
			  jvm_word(reader, thread + threads->thread_os_thread) + threads->os_thread_id,
			  sizeof(uint32_t));
}

/* False if it was known already. */
static bool note_thread(const struct jvm_reader *reader, struct java_threads *threads, uint64_t thread)
{
	uint32_t tid = tid_of(reader, threads, thread);

	if (!tid || hashmap_get(&threads->by_tid, tid) == thread)
		return false;
	hashmap_put(&threads->by_tid, tid, thread);
	return true;
}

/* From the newest thread back to one that is known, so that a JVM with thousands of threads is read once. */
static void note_new_threads(const struct jvm_reader *reader, struct java_threads *threads)
{
	uint64_t list = jvm_word(reader, threads->list);

	if (threads->by_tid.len > MAX_THREADS)
		hashmap_free(&threads->by_tid);
	if (threads->is_linked) {
		for (size_t i = 0; list && i < MAX_THREADS && note_thread(reader, threads, list); i++)
			list = jvm_word(reader, list + threads->thread_next);
		return;
	}

	uint64_t array = jvm_word(reader, list + threads->list_threads);
	uint64_t left = jvm_number(reader, list + threads->list_length, sizeof(uint32_t));

	for (size_t i = 0; left && i < MAX_THREADS; i++) {
		uint64_t thread = jvm_word(reader, array + --left * sizeof(uint64_t));

		if (!thread || !note_thread(reader, threads, thread))
			break;
	}
}

static char *read_name(const struct jvm_reader *reader, const struct java_threads *threads, uint64_t thread)
{
	const struct heap_layout *heap = &threads->heap;
	uint64_t root = thread + threads->thread_object;
	uint64_t object =
		java_object_in_root(reader, heap, threads->has_handles ? jvm_word(reader, root) : root);

	return object ? java_string(reader, heap,
				    java_object_in_field(reader, heap, object + threads->name_field))
		      : NULL;
}

/* The classes are loaded after the JVM has generated its first code. */
static bool find_fields(const struct jvm_reader *reader, struct java_threads *threads)
{
	if (!threads->heap.string_value)
		java_strings_find_fields(reader, &threads->heap, jvm_word(reader, threads->string_class));
	if (!threads->name_field)
		threads->name_field =
			java_field_offset(reader, &threads->heap, jvm_word(reader, threads->thread_class),
					  "name", "Ljava/lang/String;");
	return threads->heap.string_value && threads->name_field;
}

char *java_thread_name(const struct jvm_reader *reader, struct java_threads *threads, uint32_t inner_tid,
		       const char *kernel_name)
{
	if (!threads->is_readable || !find_fields(reader, threads))
		return NULL;
	note_new_threads(reader, threads);

	struct jvm_reader fresh = jvm_fresh(reader);
	uint64_t thread = hashmap_get(&threads->by_tid, inner_tid);
	AUTO_FREE char *name = thread ? read_name(reader, threads, thread) : NULL;

	/* During a collection, a reference may point to where its object is yet to go. */
	if (!name || java_heap_is_collecting(&fresh, &threads->heap) ||
	    (threads->heap.has_stale_references && strncmp(name, kernel_name, KEPT_NAME_BYTES) != 0))
		return NULL;

	AUTO_FREE char *again = read_name(&fresh, threads, thread);

	return again && !strcmp(again, name) && tid_of(&fresh, threads, thread) == inner_tid ? TAKE(name)
											     : NULL;
}

void java_threads_free(struct java_threads *threads)
{
	hashmap_free(&threads->by_tid);
}
