// Package mocks is timed backends: each holds a call for a chosen delay, signs its receipt and answers.
package mocks

import (
	"bytes"
	"errors"

	"gatebench/internal/config"
	"gatebench/internal/message"
)

// Backend is one mock's settings.
type Backend struct {
	Name   string  `yaml:"name"`
	Delay  Delay   `yaml:"delay"`
	Faults Faults  `yaml:"faults,omitempty"`
	Limit  *Limit  `yaml:"limit,omitempty"`
	Source *Source `yaml:"source,omitempty"`
	// Reply is the size of the reply's body.
	Reply config.Size `yaml:"reply,omitempty"`
	// Listen is a fixed address. Without one, any free loopback port serves.
	Listen string `yaml:"listen,omitempty"`
	// IdleTimeout is how long an unused connection is kept.
	IdleTimeout config.Duration `yaml:"idle_timeout,omitempty"`
}

// Faults are the shares of calls that go wrong, each after its delay.
type Faults struct {
	// Error answers 500, Hang never answers, Reset resets the connection, and Truncate sends half a reply.
	Error    config.Share `yaml:"error,omitempty"`
	Hang     config.Share `yaml:"hang,omitempty"`
	Reset    config.Share `yaml:"reset,omitempty"`
	Truncate config.Share `yaml:"truncate,omitempty"`
}

// Total is the share of calls that go wrong in any way.
func (f Faults) Total() float64 { return float64(f.Error + f.Hang + f.Reset + f.Truncate) }

// Resolve checks the settings and reads the files that they name. Relative paths start at dir.
func (b *Backend) Resolve(dir string) error {
	const rounding = 1e-9
	if b.Faults.Total() > 1+rounding {
		return config.At("faults", errors.New("the shares add up to more than 100%"))
	}
	return config.First(
		config.At("delay", b.Delay.Resolve(dir)), config.At("limit", b.Limit.check()), config.At("source", b.Source.check()),
		config.Between("reply", int(b.Reply), 0, message.DefaultLimits.Body),
	)
}

// replyBody is JSON at any size that leaves room for it.
func (b *Backend) replyBody() []byte {
	body := []byte(`{"ok":true}`)
	if b.Reply == 0 {
		return body
	}
	return append(body, bytes.Repeat([]byte(" "), max(int(b.Reply)-len(body), 0))...)[:b.Reply]
}
