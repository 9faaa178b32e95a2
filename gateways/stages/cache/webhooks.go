package cache

import (
	"cmp"
	"crypto/hmac"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
	"gatebench/internal/sieve"
)

// webhooks takes news of changes. Nothing is acknowledged before it is on disk.
type webhooks struct {
	mirror      *mirror
	key         string
	dispatchers []*dispatcher
}

const largestEvents = 4 << 20

func (h webhooks) serve(setting stage.Setting) {
	setting.Public.HandleFunc("/webhooks", h.receive)
	setting.Public.HandleFunc("/webhooks/{$}", h.receive)
	setting.Admin.HandleFunc("POST /pings", h.ping)
}

func say(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
}

// receive needs no guard against replays: an event carries no content, and only ever causes a fetch.
func (h webhooks) receive(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		say(w, http.StatusMethodNotAllowed, "Method not allowed")
		return
	}
	if h.key == "" {
		say(w, http.StatusForbidden, "Webhooks need an application_key in the cache's settings")
		return
	}
	w.Header().Set(sieve.ProofHeader, sieve.Proof(h.key))
	var events []sieve.Event
	switch body, err := config.ReadFrom(r.Body, "The body", largestEvents); {
	case err != nil:
		say(w, http.StatusRequestEntityTooLarge, err.Error())
	case !hmac.Equal([]byte(r.Header.Get(sieve.SignatureHeader)), []byte(sieve.Sign(body, h.key))):
		say(w, http.StatusBadRequest, sieve.SignatureHeader+" header does not match computed signature")
	case !json.Valid(body):
		say(w, http.StatusBadRequest, "Cannot parse JSON")
	case json.Unmarshal(body, &events) != nil || events == nil || slices.ContainsFunc(events, incomplete):
		say(w, http.StatusBadRequest, "Invalid event")
	default:
		h.accept(w, slices.DeleteFunc(events, func(e sieve.Event) bool { return e.Type == sieve.Subscribed }), nil)
	}
}

func identifies(e sieve.Event) bool {
	return e.Resource != "" && validKey(keyFor(string(e.Data.ID), string(e.Data.Variation)))
}

func incomplete(e sieve.Event) bool {
	return e.Type != sieve.Subscribed && (e.Type == "" || e.Created == "" || e.Data.Href == "" || !identifies(e))
}

func (h webhooks) ping(w http.ResponseWriter, r *http.Request) {
	var ping sieve.Event
	switch body, err := config.ReadTextFrom(r.Body, "The body", largestEvents); {
	case err != nil:
		say(w, http.StatusRequestEntityTooLarge, err.Error())
	case !json.Valid(body):
		say(w, http.StatusBadRequest, "Cannot parse JSON")
	case json.Unmarshal(body, &ping) != nil || !identifies(ping):
		say(w, http.StatusBadRequest, `Invalid ping; expected {"resource": "...", "language": "en", "data": {"id": "..."}}`)
	default:
		href, _ := url.Parse(h.mirror.source.base)
		href.User, href.Path = nil, href.Path+"/"+ping.Resource+"/"+keyFor(string(ping.Data.ID), string(ping.Data.Variation))
		ping.Data.Href = href.String()
		h.accept(w, []sieve.Event{ping}, h.dispatchers)
	}
}

func (h webhooks) accept(w http.ResponseWriter, events []sieve.Event, dispatchers []*dispatcher) {
	stale, now := map[string]entry{}, time.Now()
	var changes []change
	var failure error
	for _, event := range events {
		entries, err := h.mirror.entriesFor(event)
		failure = config.First(failure, err)
		news := notice{Event: sieve.Updated(event.Resource, cmp.Or(event.Language, sieve.English), event.Data, now), At: now}
		for _, e := range entries {
			stale[e.name()], news.After = e, append(news.After, e.name())
		}
		for _, d := range dispatchers {
			changes = append(changes, d.posting(news))
		}
	}
	if failure = config.First(failure, h.mirror.journal.together(append(changes, h.mirror.refreshes.adding(stale))...)); failure != nil {
		h.mirror.trouble.Note("cannot store an event", failure)
		say(w, http.StatusServiceUnavailable, "Cannot store the event")
		return
	}
	say(w, http.StatusOK, "OK")
}

// subscribe greets the subscribers that are new.
func (h webhooks) subscribe() error {
	known, err := h.mirror.journal.members(subscribersSet)
	for _, d := range h.dispatchers {
		if now := time.Now(); err == nil && !slices.Contains(known, d.id) {
			greeting := sieve.Event{Type: sieve.Subscribed, Resource: "webhook", Created: sieve.Timestamp(now), Data: sieve.Subject{ID: sieve.ID(d.id), Href: d.URL}}
			err = h.mirror.journal.together(joining(subscribersSet, d.id), d.posting(notice{Event: greeting, At: now}))
		}
	}
	return err
}
