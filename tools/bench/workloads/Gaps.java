import java.util.Scanner;

/** gaps.c in Java, with one stack of 32 methods. */
public class Gaps {
	static final long SHORTEST_GAP_NS = 500;
	static final int WARMING_CALLS = 50_000;
	static final long[] gaps = new long[200_000];
	static int count;

	static void watch(long lengthNs) {
		long start = System.nanoTime();
		count = 0;
		for (long before = start; before - start < lengthNs && count < gaps.length;) {
			long now = System.nanoTime();
			if (now - before > SHORTEST_GAP_NS) {
				gaps[count++] = before - start;
				gaps[count++] = now - before;
			}
			before = now;
		}
	}

	static void level1(long lengthNs) { watch(lengthNs); }
	static void level2(long lengthNs) { level1(lengthNs); }
	static void level3(long lengthNs) { level2(lengthNs); }
	static void level4(long lengthNs) { level3(lengthNs); }
	static void level5(long lengthNs) { level4(lengthNs); }
	static void level6(long lengthNs) { level5(lengthNs); }
	static void level7(long lengthNs) { level6(lengthNs); }
	static void level8(long lengthNs) { level7(lengthNs); }
	static void level9(long lengthNs) { level8(lengthNs); }
	static void level10(long lengthNs) { level9(lengthNs); }
	static void level11(long lengthNs) { level10(lengthNs); }
	static void level12(long lengthNs) { level11(lengthNs); }
	static void level13(long lengthNs) { level12(lengthNs); }
	static void level14(long lengthNs) { level13(lengthNs); }
	static void level15(long lengthNs) { level14(lengthNs); }
	static void level16(long lengthNs) { level15(lengthNs); }
	static void level17(long lengthNs) { level16(lengthNs); }
	static void level18(long lengthNs) { level17(lengthNs); }
	static void level19(long lengthNs) { level18(lengthNs); }
	static void level20(long lengthNs) { level19(lengthNs); }
	static void level21(long lengthNs) { level20(lengthNs); }
	static void level22(long lengthNs) { level21(lengthNs); }
	static void level23(long lengthNs) { level22(lengthNs); }
	static void level24(long lengthNs) { level23(lengthNs); }
	static void level25(long lengthNs) { level24(lengthNs); }
	static void level26(long lengthNs) { level25(lengthNs); }
	static void level27(long lengthNs) { level26(lengthNs); }
	static void level28(long lengthNs) { level27(lengthNs); }
	static void level29(long lengthNs) { level28(lengthNs); }
	static void level30(long lengthNs) { level29(lengthNs); }
	static void level31(long lengthNs) { level30(lengthNs); }

	public static void main(String[] arguments) {
		for (int call = 0; call < WARMING_CALLS; call++)
			level31(10_000);
		for (Scanner input = new Scanner(System.in); input.hasNext();) {
			StringBuilder line = new StringBuilder();
			level31((long) (1e9 * Double.parseDouble(input.next())));
			for (int i = 0; i < count; i++)
				line.append(gaps[i]).append(' ');
			System.out.println(line);
		}
	}
}
