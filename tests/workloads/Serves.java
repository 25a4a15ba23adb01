import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on a free loopback port, which it prints. */
public class Serves extends HttpServlet {
	@Override
	protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
		int rows = Integer.parseInt(request.getParameter("n")) % 40;

		response.setContentType("text/html");
		response.getWriter().print(IntStream.range(0, rows).mapToObj(row -> String.format("<p>%5d</p>", row))
			.collect(Collectors.joining("\n")));
	}

	public static void main(String[] arguments) throws Exception {
		Tomcat tomcat = new Tomcat();
		Context context = tomcat.addContext("", null);

		tomcat.setPort(0);
		tomcat.getConnector().setProperty("address", "127.0.0.1");
		Tomcat.addServlet(context, "rows", new Serves());
		context.addServletMappingDecoded("/", "rows");
		tomcat.start();
		System.out.println(tomcat.getConnector().getLocalPort());
		tomcat.getServer().await();
	}
}
