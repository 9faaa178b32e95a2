package http1

import (
	"net/http"
	"strconv"
	"time"

	"gatebench/internal/message"
)

// Linger is how long a server that closes a connection keeps discarding its input. Closing with input
// unread would reset the connection, and the client could lose the reply that says why.
const Linger = 500 * time.Millisecond

// AppendRequest appends request as it goes to host. A large body is returned apart, to be sent after it.
func AppendRequest(out []byte, request *message.Request, host string) (start, rest []byte) {
	out = append(append(out, request.Method...), ' ')
	out = append(append(out, request.Target...), " HTTP/1.1\r\n"...)
	if len(request.Host) > 0 {
		out = message.Add(out, "Host", request.Host)
	} else {
		out = message.Add(out, "Host", host)
	}
	out = append(out, request.Header...)
	if request.DeclaresLength() {
		out = appendLength(out, len(request.Body))
	}
	return appendBody(out, request.Body)
}

// AppendResponse appends response as the answer to a request with these terms. A large body is returned apart.
func AppendResponse(out []byte, response *message.Response, terms Terms) (start, rest []byte) {
	out = strconv.AppendInt(append(out, "HTTP/1.1 "...), int64(response.Status), 10)
	out = append(append(append(out, ' '), http.StatusText(response.Status)...), "\r\n"...)
	out = message.Add(out, "Date", message.Date())
	out = append(out, response.Header...)
	body, length := response.Framing(terms.Head)
	if length >= 0 {
		out = appendLength(out, length)
	}
	if terms.Close {
		out = append(out, "Connection: close\r\n"...)
	} else if terms.HTTP10 {
		out = append(out, "Connection: keep-alive\r\n"...)
	}
	return appendBody(out, body)
}

func appendBody(out, body []byte) (start, rest []byte) {
	if out = append(out, "\r\n"...); len(body) > message.Large {
		return out, body
	}
	return append(out, body...), nil
}

func appendLength(out []byte, length int) []byte {
	return append(strconv.AppendInt(append(out, "Content-Length: "...), int64(length), 10), "\r\n"...)
}
