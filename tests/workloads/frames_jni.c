/* The native method of Frames.java, which calls back into Java. It needs no JDK header: JNI's table is fixed.
 */
#include <stdint.h>

struct jni_functions;
typedef const struct jni_functions *jni_env;

struct jni_functions {
	void *before[113];
	void *(*get_static_method_id)(jni_env *env, void *class, const char *name, const char *signature);
	void *between[21];
	int64_t (*call_static_long_method)(jni_env *env, void *class, void *method, ...);
};

int64_t Java_Frames_callBack(jni_env *env, void *frames); // NOLINT(readability-identifier-naming): JNI's name

int64_t Java_Frames_callBack(jni_env *env, void *frames)
{
	void *spin = (*env)->get_static_method_id(env, frames, "spin", "(I)J");
	int64_t sum = 0;

	for (int i = 0; i < 1000; i++)
		sum += (*env)->call_static_long_method(env, frames, spin, 50);
	return sum;
}
