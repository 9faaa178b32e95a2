package message

import (
	"net/http"
	"sync/atomic"
	"time"
)

type stamp struct {
	second int64
	text   string
}

var lastStamp atomic.Pointer[stamp]

// Date is the value of the Date field now. It is formatted once a second.
func Date() string {
	now := time.Now()
	last := lastStamp.Load()
	if last == nil || last.second != now.Unix() {
		last = &stamp{now.Unix(), now.UTC().Format(http.TimeFormat)}
		lastStamp.Store(last)
	}
	return last.text
}
