import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Java workloads whose right stacks are known. Usage: Calls CASE CPU_MILLISECONDS */
public class Calls {
	static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
	static volatile long sink;

	/** Each call takes a few nanoseconds, so most samples fall in a prologue, an epilogue or a stub. */
	interface Shape {
		long apply(long value);
	}

	static class One implements Shape {
		public long apply(long value) {
			return leaf(value) + 1;
		}
	}

	static class Two implements Shape {
		public long apply(long value) {
			return leaf(value) + 2;
		}
	}

	static class Three implements Shape {
		final long[] from = new long[200], to = new long[200];

		public long apply(long value) {
			System.arraycopy(from, 0, to, 0, (int) (value & 127) + 64);
			return value + 3;
		}
	}

	/** Without the division, the processor could finish this method so fast that no interrupt ever lands in it. */
	static long leaf(long value) {
		return Long.MAX_VALUE / (value | 1) + value * 31;
	}

	static long shortCalls(Shape[] shapes) {
		long value = 0;
		for (int i = 0; i < 30000; i++)
			value = shapes[i % shapes.length].apply(value);
		return value;
	}

	static long spin(int rounds) {
		long value = 0;
		for (int i = 0; i < rounds; i++)
			value = value * 31 + (value >> 7) + i;
		return value;
	}

	static long sixty() {
		return spin(120000) + 1;
	}

	static long thirty() {
		return spin(60000) + 1;
	}

	static long ten() {
		return spin(20000) + 1;
	}

	static long descend(int frames) {
		return (frames > 1 ? descend(frames - 1) : spin(400000)) + 1;
	}

	static class Node {
		Node next;
	}

	static Node ring(int length) {
		Node first = new Node(), last = first;
		for (int i = 1; i < length; i++)
			last = last.next = new Node();
		return last.next = first;
	}

	static Node node;
	static Object garbage;

	/** While a concurrent collector moves the ring, each load takes its barrier's slow path. */
	static long chase() {
		for (int i = 0; i < 200; i++)
			node = node.next;
		return 0;
	}

	/** The recursion leaves return addresses where chase has its frame next. */
	static long barriers() {
		if (node == null)
			node = ring(300000);
		garbage = new byte[20000];
		return litter(12) + chase();
	}

	static long litter(int frames) {
		return frames > 1 ? litter(frames - 1) + 1 : 0;
	}

	static long nap() throws InterruptedException {
		Thread.sleep(sink == 0 ? 0 : 1000000);
		return 0;
	}

	static long work(String name, Shape[] shapes) {
		if (name.equals("split"))
			return sixty() + thirty() + ten();
		if (name.equals("barriers"))
			return barriers();
		return name.equals("deep") ? descend(500) : shortCalls(shapes);
	}

	public static void main(String[] arguments) throws InterruptedException {
		Shape[] shapes = { new One(), new Two(), new Three() };
		long end = THREADS.getCurrentThreadCpuTime() + 1000000 * Long.parseLong(arguments[1]);

		if (arguments[0].equals("asleep")) {
			for (int i = 0; i < 20000; i++)
				nap();
			sink = 1;
			System.out.println("ready");
			nap();
		}
		for (int round = 0; THREADS.getCurrentThreadCpuTime() < end; round++) {
			sink = work(arguments[0], shapes);
			if (round == 20)
				System.out.println("ready");
		}
	}
}
