/** Spends its time in one recursive method. */
public class Hot {
	static int fib(int n) {
		return n < 2 ? n : fib(n - 1) + fib(n - 2);
	}

	public static void main(String[] arguments) {
		int sum = 0;
		int rounds = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 120;
		for (int round = 0; round < rounds; round++)
			sum += fib(30);
		System.exit(sum == 0 ? 1 : 0);
	}
}
