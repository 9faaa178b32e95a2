// Package receipt is the proof that a request went through every backend, in order, unchanged.
//
// The driver sends a number. Each backend adds ";NAME:CHECKSUM:MICROSECONDS": its name, the CRC-32C of the
// body that it got, and how long it really held the call.
package receipt

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"net/url"
	"strconv"
	"time"
)

// The headers that carry a receipt and a work digest.
const (
	Header     = "X-Receipt"
	WorkHeader = "X-Work"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Signer is a backend's name as it stands in receipts.
type Signer string

// NewSigner escapes a backend's name.
func NewSigner(name string) Signer { return Signer(";" + url.QueryEscape(name) + ":") }

// Sign appends the backend's entry for body, all but its delay.
func (s Signer) Sign(receipt, body []byte) []byte {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc32.Checksum(body, castagnoli))
	return append(hex.AppendEncode(append(receipt, s...), sum[:]), ':')
}

// AppendDelay completes the entry that Sign began.
func AppendDelay(receipt []byte, held time.Duration) []byte {
	return strconv.AppendInt(receipt, held.Round(time.Microsecond).Microseconds(), 10)
}

// Route is the entries that a receipt must hold for one body.
type Route [][]byte

// NewRoute works out the entries that these backends make for body.
func NewRoute(backends []string, body []byte) Route {
	route := make(Route, len(backends))
	for i, name := range backends {
		route[i] = NewSigner(name).Sign(nil, body)
	}
	return route
}

// Check reports whether receipt proves the route for request id, and how long the backends held it in all.
func (r Route) Check(receipt []byte, id uint64) (held time.Duration, valid bool) {
	var digits [20]byte
	rest, valid := bytes.CutPrefix(receipt, strconv.AppendUint(digits[:0], id, 10))
	for _, entry := range r {
		if !valid || !bytes.HasPrefix(rest, entry) {
			return 0, false
		}
		var micros time.Duration
		micros, rest, valid = cutNumber(rest[len(entry):])
		held += micros * time.Microsecond
	}
	return held, valid && len(rest) == 0
}

func cutNumber(text []byte) (number time.Duration, rest []byte, found bool) {
	const maxDigits = 12
	n := 0
	for ; n < min(len(text), maxDigits) && '0' <= text[n] && text[n] <= '9'; n++ {
		number = number*10 + time.Duration(text[n]-'0')
	}
	return number, text[n:], n > 0
}

// AppendWork appends, in hex, the digest after the given number of rounds.
// Each round hashes the digest before it, if any, followed by body.
func AppendWork(out, body []byte, rounds int) []byte {
	hash := sha256.New()
	digest := make([]byte, 0, sha256.Size)
	for range rounds {
		hash.Reset()
		hash.Write(digest)
		hash.Write(body)
		digest = hash.Sum(digest[:0])
	}
	return hex.AppendEncode(out, digest)
}
