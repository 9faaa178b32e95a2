package cache

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/stages/cache/index"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/message"
	"gatebench/internal/sieve"
)

// read is a request for a list or, with a key, for one document.
type read struct {
	resource, key string
}

// readOf gives the zero read for a request that is not the cache's.
func readOf(request *message.Request, resources []string) read {
	if string(request.Method) != http.MethodGet && !request.IsHead() {
		return read{}
	}
	path, _ := stage.Path(request.Target)
	resource, key, _ := strings.Cut(strings.Trim(path, "/"), "/")
	if !slices.Contains(resources, resource) {
		return read{}
	}
	return read{resource, key}
}

// failure is the body of an error.
type failure struct {
	Status  int      `json:"http_status_code"`
	Time    string   `json:"time"`
	Message string   `json:"message"`
	ID      string   `json:"error_id"`
	Errors  []detail `json:"errors"`
}

type detail struct {
	Detail string `json:"detail"`
	Field  string `json:"field,omitempty"`
	Value  string `json:"value,omitempty"`
}

func refuse(x *flow.Exchange, status int, text string, details ...detail) flow.Step {
	var id [16]byte
	_, _ = rand.Read(id[:])
	if status == http.StatusServiceUnavailable {
		x.RetryAfter(time.Second)
	}
	return x.Answer(status, stage.JSON, stage.Encode(failure{status, sieve.Timestamp(time.Now()), text, fmt.Sprintf("%x", id), append([]detail{}, details...)}))
}

const ascending, descending = "order_by__asc", "order_by__desc"

// parseSearch turns a query string into a search, and the list that is to hold its results.
func parseSearch(text string) (q index.Query, list sieve.List, faults []detail) {
	parameters, err := url.ParseQuery(text)
	if err != nil {
		return q, list, []detail{{Detail: err.Error()}}
	}
	list.Page, list.Size = 1, sieve.StandardPageSize
	// In alphabetical order, the ascending keys come before the descending.
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		for _, value := range parameters[name] {
			switch name {
			case sieve.PageParameter:
				list.Page, err = counting(value, index.Deepest)
			case sieve.SizeParameter:
				list.Size, err = counting(value, sieve.LargestPage)
			case ascending, descending:
				err = q.OrderBy(value, name == descending)
			default:
				err = filter(&q, name, value)
			}
			if err != nil {
				return q, list, []detail{{err.Error(), name, value}}
			}
		}
	}
	if q.Skip = (list.Page - 1) * list.Size; q.Skip >= index.Deepest {
		text := fmt.Sprintf("only the first %d results can be paged through; narrow the search, as with id__gt", index.Deepest)
		return q, list, []detail{{text, sieve.PageParameter, strconv.Itoa(list.Page)}}
	}
	q.Take = min(list.Size, index.Deepest-q.Skip)
	return q, list, nil
}

func filter(q *index.Query, name, value string) error {
	at := strings.LastIndex(name, "__")
	switch {
	case at < 0:
		return q.Filter(name, "", value)
	case at+2 == len(name):
		return errors.New("an operator has to follow __")
	}
	return q.Filter(name[:at], name[at+2:], value)
}

func counting(text string, highest int) (int, error) {
	if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= highest {
		return n, nil
	}
	return 0, fmt.Errorf("expected a whole number from 1 to %d", highest)
}
