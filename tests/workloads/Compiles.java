import javax.tools.ToolProvider;

/** Runs javac with these arguments again and again, as a build server does. */
public class Compiles {
	public static void main(String[] arguments) {
		while (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0)
			System.out.println("compiled");
	}
}
