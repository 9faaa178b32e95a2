import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;

/** What the two Java gateways share: the JDK's HTTP server and the ends of the ingest flow. */
final class Ingest {
    static final String RECEIPT = "X-Receipt";
    static final int TIMEOUT_MILLIS = 10_000;
    static final List<URI> BACKENDS =
            Arrays.stream(System.getenv("GATEWAY_BACKENDS").split(",")).map(URI::create).toList();
    private static final int WORK = setting("GATEWAY_WORK", 0);

    record Reply(int status, String receipt, byte[] body) {
        static final Reply BAD_GATEWAY = new Reply(502, "", new byte[0]);
        static final Reply TIMEOUT = new Reply(504, "", new byte[0]);

        boolean successful() {
            return status / 100 == 2;
        }
    }

    interface Flow {
        void run(HttpExchange exchange, byte[] batch, String receipt) throws IOException;
    }

    static int setting(String name, int standard) {
        String value = System.getenv(name);
        return value == null ? standard : Integer.parseInt(value);
    }

    static void serve(Executor executor, Flow flow) throws IOException {
        // The defaults wait on Nagle's algorithm, and close idle connections beyond 200.
        System.setProperty("sun.net.httpserver.nodelay", "true");
        System.setProperty("sun.net.httpserver.maxIdleConnections", "100000");
        URI listen = URI.create("http://" + System.getenv("GATEWAY_LISTEN"));
        HttpServer server = HttpServer.create(new InetSocketAddress(listen.getHost(), listen.getPort()), 4096);
        server.createContext("/ingest", exchange -> {
            byte[] batch = exchange.getRequestBody().readAllBytes();
            if (WORK > 0) {
                exchange.getResponseHeaders().set("X-Work", work(batch));
            }
            flow.run(exchange, batch, Objects.requireNonNullElse(exchange.getRequestHeaders().getFirst(RECEIPT), ""));
        });
        server.setExecutor(executor);
        server.start();
    }

    static void answer(HttpExchange exchange, Reply reply) {
        try (exchange) {
            exchange.getResponseHeaders().set("Content-Type", "application/json");
            exchange.getResponseHeaders().set(RECEIPT, reply.receipt());
            exchange.sendResponseHeaders(reply.status(), reply.body().length == 0 ? -1 : reply.body().length);
            exchange.getResponseBody().write(reply.body());
        } catch (IOException clientHasGone) {
            // There is nobody to tell.
        }
    }

    private static String work(byte[] batch) {
        try {
            MessageDigest hash = MessageDigest.getInstance("SHA-256");
            byte[] digest = new byte[0];
            for (int i = 0; i < WORK; i++) {
                hash.update(digest);
                digest = hash.digest(batch);
            }
            return HexFormat.of().formatHex(digest);
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }
}
