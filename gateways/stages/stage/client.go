package stage

import (
	"net/http"
	"time"
)

// NewClient makes a client for a stage's own server. It follows no redirect, so that its headers reach no other.
func NewClient(timeout time.Duration) *http.Client {
	const idleConnections = 512
	return &http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
