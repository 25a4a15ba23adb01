import java.lang.reflect.Method;
import java.util.concurrent.locks.LockSupport;

/**
 * Workloads for the walk. A method's name says who calls it: stepN is called only by the step before it.
 * Usage: Frames virtual|waits|deoptimised|deep|jni|plain. It prints a line once it runs.
 */
public class Frames {
	static volatile long sink;
	static String name;
	static Shape shape = new Shape();
	static int calls;

	static long spin(int rounds) {
		long value = 0;
		for (int i = 0; i < rounds; i++)
			value = value * 31 + (value >> 7) + i;
		return value;
	}

	/** Some of the arguments go on the stack. */
	static long step3(long a, long b, long c, long d, long e, long f, long g, int frames) throws Exception {
		return frames > 1 ? step3(b, c, d, e, f, g, a, frames - 1) + spin(frames < 20 ? 2000 : 0) : step4() + shape.value();
	}

	static native long callBack();

	static long step4() throws Exception {
		if (name.equals("virtual"))
			Thread.yield();
		else if (name.equals("jni"))
			return callBack();
		else if (name.equals("waits"))
			LockSupport.parkNanos(1000000);
		else if (name.equals("deoptimised") && ++calls == 3000) {
			shape = (Shape) Class.forName("Frames$Later").getDeclaredConstructor().newInstance();
			System.out.println("deoptimised");
			while (true)
				sink = spin(20000);
		}
		return spin(name.equals("deep") ? 2000000 : 20000);
	}

	static long step2() throws Exception {
		return step3(1, 2, 3, 4, 5, 6, 7, name.equals("deep") ? 2000 : 100) + spin(20000);
	}

	static long step1() throws Exception {
		return step2() + spin(20000);
	}

	/** Once Later is loaded, the frames of step3, which has this method inlined, are deoptimised. */
	static class Shape {
		long value() {
			return 1;
		}
	}

	static class Later extends Shape {
		long value() {
			return 2;
		}
	}

	static void run() {
		try {
			for (long round = 0;; round++) {
				sink = step1();
				if (round == 20)
					System.out.println("ready");
			}
		} catch (Exception e) {
			throw new IllegalStateException(e);
		}
	}

	public static void main(String[] arguments) throws Exception {
		name = arguments[0];
		if (name.equals("jni"))
			System.loadLibrary("frames");
		if (!name.equals("virtual"))
			run();
		Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);

		start.invoke(null, (Runnable) Frames::run);
		((Thread) start.invoke(null, (Runnable) Frames::run)).join();
	}
}
