import java.io.ByteArrayOutputStream;
import java.io.InputStream;

/**
 * Runs four classes of one shape in turn. Each is unloaded first, so that the next takes its memory.
 * Usage: Reloads ROUNDS PAUSE_MILLISECONDS
 */
public class Reloads {
	public static volatile long sink;
	static int pause;

	public static class JobA implements Runnable {
		public void run() {
			for (int i = 0; i < 3000000; i++)
				stepJobA(i);
		}

		static void stepJobA(int i) {
			sink += i;
		}
	}

	/** Defines JobA's code under the name of another job. */
	static class Loader extends ClassLoader {
		Runnable load(char job) throws Exception {
			ByteArrayOutputStream bytes = new ByteArrayOutputStream();
			try (InputStream in = Reloads.class.getResourceAsStream("Reloads$JobA.class")) {
				for (int next; (next = in.read()) >= 0;)
					bytes.write(next);
			}
			byte[] code = bytes.toString("ISO-8859-1").replace("JobA", "Job" + job).getBytes("ISO-8859-1");
			return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
		}
	}

	static void run(char job) throws Exception {
		System.gc();
		Runnable loaded = new Loader().load(job);
		loaded.run();
		// A name is read after its sample, and only while its class exists.
		Thread.sleep(pause);
	}

	static void runA() throws Exception {
		run('A');
	}

	static void runB() throws Exception {
		run('B');
	}

	static void runC() throws Exception {
		run('C');
	}

	static void runD() throws Exception {
		run('D');
	}

	public static void main(String[] arguments) throws Exception {
		pause = Integer.parseInt(arguments[1]);
		for (int round = Integer.parseInt(arguments[0]); round > 0; round--) {
			runA();
			runB();
			runC();
			runD();
		}
	}
}
