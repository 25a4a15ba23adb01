/* The native method of Frames.java. It calls back into Java. */
#include <jni.h>

JNIEXPORT jlong JNICALL Java_Frames_callBack(JNIEnv *env, jclass frames);

JNIEXPORT jlong JNICALL Java_Frames_callBack(JNIEnv *env, jclass frames)
{
	jmethodID spin = (*env)->GetStaticMethodID(env, frames, "spin", "(I)J");
	jlong sum = 0;

	for (int i = 0; i < 1000; i++)
		sum += (*env)->CallStaticLongMethod(env, frames, spin, 50);
	return sum;
}
