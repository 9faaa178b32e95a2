import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpTimeoutException;
import java.time.Duration;

/** No thread waits for a backend: each call's completion starts the next. */
public final class Asynchronous {
    private static final Duration TIMEOUT = Duration.ofMillis(Ingest.TIMEOUT_MILLIS);
    private static HttpClient client;

    public static void main(String[] args) throws IOException {
        // With fewer than two threads in the common pool, the JDK starts a new thread for every completion.
        System.setProperty("java.util.concurrent.ForkJoinPool.common.parallelism",
                String.valueOf(Math.max(2, Runtime.getRuntime().availableProcessors())));
        // Nothing here blocks, so the selector threads do the work themselves.
        client = HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1).proxy(HttpClient.Builder.NO_PROXY).executor(Runnable::run).build();
        Ingest.serve(null, (exchange, batch, receipt) -> call(exchange, 0, batch, receipt));
    }

    private static void call(HttpExchange exchange, int position, byte[] batch, String receipt) {
        HttpRequest request = HttpRequest.newBuilder(Ingest.BACKENDS.get(position))
                .timeout(TIMEOUT)
                .header("Content-Type", "application/json")
                .header(Ingest.RECEIPT, receipt)
                .POST(HttpRequest.BodyPublishers.ofByteArray(batch))
                .build();
        client.sendAsync(request, HttpResponse.BodyHandlers.ofByteArray()).whenComplete((response, failure) -> {
            if (failure != null) {
                Ingest.answer(exchange, failure.getCause() instanceof HttpTimeoutException ? Ingest.Reply.TIMEOUT : Ingest.Reply.BAD_GATEWAY);
                return;
            }
            Ingest.Reply reply = new Ingest.Reply(response.statusCode(), response.headers().firstValue(Ingest.RECEIPT).orElse(""), response.body());
            if (!reply.successful()) {
                Ingest.answer(exchange, Ingest.Reply.BAD_GATEWAY);
            } else if (position + 1 < Ingest.BACKENDS.size()) {
                call(exchange, position + 1, batch, reply.receipt());
            } else {
                Ingest.answer(exchange, reply);
            }
        });
    }
}
