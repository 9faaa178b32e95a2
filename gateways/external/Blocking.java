import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executors;

/** A pool of threads, each held for a whole request and blocked on every backend call. */
public final class Blocking {
    public static void main(String[] args) throws IOException {
        int workers = Ingest.setting("GATEWAY_WORKERS", 200);
        // By default only five idle connections are kept per backend.
        System.setProperty("http.maxConnections", String.valueOf(workers));
        List<URL> backends = new ArrayList<>();
        for (URI backend : Ingest.BACKENDS) {
            backends.add(backend.toURL());
        }
        Ingest.serve(Executors.newFixedThreadPool(workers), (exchange, batch, receipt) -> {
            Ingest.Reply reply = new Ingest.Reply(200, receipt, null);
            for (int i = 0; i < backends.size() && reply.successful(); i++) {
                reply = call(backends.get(i), batch, reply.receipt());
            }
            Ingest.answer(exchange, reply);
        });
    }

    private static Ingest.Reply call(URL backend, byte[] batch, String receipt) {
        try {
            HttpURLConnection call = (HttpURLConnection) backend.openConnection(Proxy.NO_PROXY);
            call.setConnectTimeout(Ingest.TIMEOUT_MILLIS);
            call.setReadTimeout(Ingest.TIMEOUT_MILLIS);
            call.setInstanceFollowRedirects(false);
            call.setDoOutput(true);
            call.setRequestProperty("Content-Type", "application/json");
            call.setRequestProperty(Ingest.RECEIPT, receipt);
            call.getOutputStream().write(batch);
            try (InputStream body = call.getInputStream()) {
                Ingest.Reply reply = new Ingest.Reply(
                        call.getResponseCode(), Objects.requireNonNullElse(call.getHeaderField(Ingest.RECEIPT), ""), body.readAllBytes());
                return reply.successful() && reply.body().length >= call.getContentLength() ? reply : Ingest.Reply.BAD_GATEWAY;
            }
        } catch (SocketTimeoutException e) {
            return Ingest.Reply.TIMEOUT;
        } catch (IOException e) {
            return Ingest.Reply.BAD_GATEWAY;
        }
    }
}
