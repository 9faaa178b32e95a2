// Package sieve is the wire formats of G Adventures' API, which the cache and the mock source both speak.
package sieve

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/url"
	"strconv"
	"time"
)

// The headers.
const (
	KeyHeader       = "X-Application-Key"
	SignatureHeader = "X-Gapi-Signature"
	ProofHeader     = "X-Application-SHA256"
	// RefreshAgent is the User-Agent of the cache's own calls to its source, as against its readers'.
	RefreshAgent = "gatebench-cache"
)

// The paging parameters.
const (
	PageParameter    = "page"
	SizeParameter    = "max_per_page"
	StandardPageSize = 20
	LargestPage      = 1000
)

// English is the language that every other falls back to.
const English = "en"

// List is one page of documents.
type List struct {
	Count   int               `json:"count"`
	Size    int               `json:"max_per_page"`
	Page    int               `json:"current_page"`
	Links   []Link            `json:"links"`
	Results []json.RawMessage `json:"results"`
}

// Link leads to the next or the previous page.
type Link struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

// Encode adds the links of a list at an address with no query, and writes it. Results have to be valid JSON.
func (l List) Encode(address string, query url.Values) []byte {
	link := func(rel string, page int) {
		own := url.Values{}
		maps.Copy(own, query)
		own.Set(PageParameter, strconv.Itoa(page))
		l.Links = append(l.Links, Link{rel, address + "?" + own.Encode()})
	}
	if l.Links = []Link{}; l.Page*l.Size < l.Count {
		link("next", l.Page+1)
	}
	if l.Page > 1 && (l.Page-2)*l.Size < l.Count {
		link("prev", l.Page-1)
	}
	// The JSON library would parse every document again.
	documents := l.Results
	l.Results = []json.RawMessage{}
	text, _ := json.Marshal(l)
	text = text[:len(text)-len("]}")]
	for i, document := range documents {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, document...)
	}
	return append(text, "]}"...)
}

// Event says that a document has changed. A source's ping is one with no type, time or href.
type Event struct {
	Type     string  `json:"event_type"`
	Resource string  `json:"resource"`
	Created  string  `json:"created"`
	Language string  `json:"language,omitempty"`
	Data     Subject `json:"data"`
}

// Subject is the document of an event.
type Subject struct {
	ID        ID     `json:"id"`
	Variation ID     `json:"variation_id,omitempty"`
	Href      string `json:"href"`
}

// ID is a string, which some senders write as a number.
type ID string

// UnmarshalJSON implements json.Unmarshaler.
func (id *ID) UnmarshalJSON(text []byte) error {
	if _, err := strconv.ParseFloat(string(text), 64); err == nil {
		*id = ID(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(id))
}

// Subscribed is the type of the event that a new subscriber gets first.
const Subscribed = "webhook.created"

// Updated makes the event for a change.
func Updated(resource, language string, data Subject, now time.Time) Event {
	return Event{resource + ".updated", resource, Timestamp(now), language, data}
}

// Timestamp is ISO 8601 in UTC.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Sign gives the value of SignatureHeader.
func Sign(body []byte, key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// Proof gives the value of ProofHeader.
func Proof(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}
