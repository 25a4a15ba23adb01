import java.util.function.LongSupplier;

/**
 * A 60/30/10 split through small methods and a lambda, which the compilers inline. It first prints the three
 * stacks as Java itself gives them, and then "ready". Usage: Inlined FRAMES ROUNDS
 */
public class Inlined {
	static final String THREAD_NAME = "a worker with a long name \u00e9\u4e16\ud83d\ude00";
	static boolean prints = true;
	static int unit;
	static volatile long sink;
	static volatile int step = 1;

	/** The outermost frame comes first. The innermost has no line, because samples have several. */
	static void print(StackTraceElement[] frames) {
		StringBuilder text = new StringBuilder();
		for (int i = frames.length - 1; i > 1; i--)
			text.append(String.format("%s.%s (%s:%d);", frames[i].getClassName(), frames[i].getMethodName(),
				frames[i].getFileName(), frames[i].getLineNumber()));
		System.out.println(text + "Inlined." + frames[1].getMethodName());
	}

	/**
	 * The compilers cannot count this loop's rounds, so it keeps its safepoint. Each multiplication waits for the
	 * last, so that all inlined copies are equally fast.
	 */
	static long spin(int rounds) {
		if (prints)
			print(Thread.currentThread().getStackTrace());
		long value = sink | 1;
		for (int left = rounds; left > 0; left -= step)
			value = ((value * value + left) * value + 1) * value + 3;
		return value;
	}

	static long sixty() {
		return spin(6 * unit) + 1;
	}

	static long thirty() {
		LongSupplier lambda = () -> spin(3 * unit);
		return lambda.getAsLong() + 1;
	}

	static class Nested {
		static long ten() {
			return spin(unit) + 1;
		}
	}

	static long work() {
		long sum = sixty();
		sum += thirty();
		return sum + Nested.ten();
	}

	static long descend(int frames) {
		if (frames > 1)
			return descend(frames - 1) + 1;
		return work();
	}

	public static void main(String[] arguments) {
		int frames = Integer.parseInt(arguments[0]);
		unit = Integer.parseInt(arguments[1]);

		new Thread(THREAD_NAME) {
			public void run() {
				for (;;) {
					sink = descend(frames);
					if (prints)
						System.out.println("ready");
					prints = false;
				}
			}
		}.start();
	}
}
