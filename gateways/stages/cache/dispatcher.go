package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/sieve"
)

// dispatcher delivers events to one subscriber. Each has a queue of its own, so that none waits for another.
type dispatcher struct {
	sieve.Subscriber
	id        string
	outbox    *queue[notice]
	refreshes *queue[entry]
	client    *http.Client
	trouble   *stage.Outage
}

// notice is an event on its way. After names the refreshes that it should not overtake.
type notice struct {
	Event sieve.Event `json:"event"`
	At    time.Time   `json:"at"`
	After []string    `json:"after,omitempty"`
}

const (
	// A subscriber that reads the cache at once should find the change, so an event waits this long for its refresh.
	refreshPatience = 2 * time.Second
	longestRetry    = 30 * time.Second
	giveUpAfter     = 72 * time.Hour
)

func newDispatchers(subscribers []sieve.Subscriber, m *mirror, setting stage.Setting) (all []*dispatcher) {
	for i, s := range subscribers {
		d := &dispatcher{
			Subscriber: s, id: sieve.Proof(s.URL)[:16], refreshes: m.refreshes, client: stage.NewClient(setting.Timeout),
			trouble: &stage.Outage{Log: setting.Log.With("subscriber", i)},
		}
		d.outbox = newQueue[notice](m.journal, "events "+d.id, longestRetry, d.trouble)
		if !slices.ContainsFunc(all, func(other *dispatcher) bool { return other.id == d.id }) {
			all = append(all, d)
		}
	}
	return all
}

func (d *dispatcher) posting(n notice) change {
	return d.outbox.adding(map[string]notice{fmt.Sprintf("%020d %.8s", n.At.UnixNano(), rand.Text()): n})
}

func (d *dispatcher) deliver(ctx context.Context, notices []notice) []error {
	outcomes := make([]error, len(notices))
	var events []sieve.Event
	var places []int
	for i, n := range notices {
		switch age := time.Since(n.At); {
		case age > giveUpAfter:
			d.trouble.Note("an event was dropped", errors.New("it could not be delivered in "+giveUpAfter.String()))
		case age < refreshPatience && slices.ContainsFunc(n.After, d.refreshes.has):
			outcomes[i] = errNotYet
		default:
			events, places = append(events, n.Event), append(places, i)
		}
	}
	if events != nil {
		err := d.Deliver(ctx, d.client, events)
		for _, i := range places {
			outcomes[i] = err
		}
	}
	return outcomes
}
