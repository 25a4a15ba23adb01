/** Spends its time in one recursive method. */
public class Hot {
	static int fib(int n) {
		return n < 2 ? n : fib(n - 1) + fib(n - 2);
	}

	public static void main(String[] arguments) {
		int sum = 0;
		for (int round = 0; round < 120; round++)
			sum += fib(30);
		System.exit(sum == 0 ? 1 : 0);
	}
}
