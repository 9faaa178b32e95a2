package mocks

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"gatebench/internal/config"
	"gatebench/internal/message"
	"gatebench/internal/sieve"
)

// Source makes a backend a system of record, with documents numbered from 1. They are worked out
// from their number and the time, so that a million of them take no memory.
type Source struct {
	// Resources has the number of documents of each.
	Resources map[string]int `yaml:"resources"`
	// Changes is how many documents of each resource change in a second. They take turns.
	Changes      float64      `yaml:"changes,omitempty"`
	DropWebhooks config.Share `yaml:"drop_webhooks,omitempty"`
	// Subscribers are for a mock that runs by itself. In a scenario, every cache is one.
	Subscribers []sieve.Subscriber `yaml:"subscribers,omitempty"`
}

// ValidUntilField is in each document that will change. It is when, in milliseconds since the source's clock started.
const ValidUntilField = `"valid_until_ms":`

func (s *Source) check() error {
	const mostDocuments, mostChanges = 100_000_000, 10_000
	if s == nil {
		return nil
	}
	if len(s.Resources) == 0 {
		return config.Errorf("resources", "at least one is needed, as in resources: {departures: 1000}")
	}
	for name, count := range s.Resources {
		if name == "" || url.PathEscape(name) != name {
			return config.Errorf("resources", "%q cannot be part of a path", name)
		}
		if err := config.Between("resources."+name, count, 1, mostDocuments); err != nil {
			return err
		}
	}
	for i, subscriber := range s.Subscribers {
		if _, _, err := config.ParseURL(subscriber.URL); err != nil {
			return config.At("subscribers."+strconv.Itoa(i), err)
		}
	}
	return config.Between("changes", s.Changes, 0, mostChanges)
}

// changesBy is how many changes each resource has had after a time. Change n, from 1, is to document (n-1) mod count + 1.
func (s *Source) changesBy(elapsed time.Duration) int {
	return int(max(elapsed.Seconds(), 0) * s.Changes)
}

// reading is one request to a source.
type reading struct {
	*Source
	origin, resource, language string
	count, changes             int
}

func (s *Source) answer(request *message.Request, origin string, elapsed time.Duration) (status int, body []byte) {
	path, query, _ := bytes.Cut(request.Target, []byte("?"))
	resource, id, one := strings.Cut(strings.Trim(string(path), "/"), "/")
	r := reading{s, origin, resource, string(request.Header.Get("Accept-Language")), s.Resources[resource], s.changesBy(elapsed)}
	number, _ := strconv.Atoi(id)
	switch {
	case r.count == 0 || one && (number < 1 || number > r.count || strconv.Itoa(number) != id):
		return http.StatusNotFound, []byte(`{"http_status_code":404,"message":"Not found","errors":[]}`)
	case one:
		return http.StatusOK, r.document(number)
	}
	parameters, err := url.ParseQuery(string(query))
	list := sieve.List{Count: r.count, Page: 1, Size: sieve.StandardPageSize}
	for name := range parameters {
		value, _ := strconv.Atoi(parameters.Get(name))
		switch {
		case name == sieve.PageParameter && value >= 1 && value <= r.count+1:
			list.Page = value
		case name == sieve.SizeParameter && value >= 1 && value <= sieve.LargestPage:
			list.Size = value
		default:
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return http.StatusBadRequest, []byte(`{"http_status_code":400,"message":"This source takes page and max_per_page, and does not search","errors":[]}`)
	}
	for number := (list.Page-1)*list.Size + 1; number <= min(list.Page*list.Size, r.count); number++ {
		list.Results = append(list.Results, r.document(number))
	}
	return http.StatusOK, list.Encode(origin+"/"+resource, parameters)
}

var (
	countries = []string{"Peru", "Costa Rica", "Iceland", "Japan", "Kenya", "Morocco", "New Zealand", "Norway", "Portugal", "Thailand", "Vietnam"}
	styles    = []string{"Classic", "Active", "Coastal", "Family", "Rail", "Wildlife", "Winter"}
	statuses  = []string{"AVAILABLE", "ON_REQUEST", "SOLD_OUT"}
)

func (r reading) document(number int) []byte {
	version := (r.changes + r.count - number) / r.count
	country, style, journey := countries[number%len(countries)], styles[number%len(styles)], "Journey"
	if strings.HasPrefix(r.language, "de") && number%2 == 0 { // half have a translation
		journey = "Reise"
	}
	body := fmt.Appendf(nil,
		`{"id":"%d","href":"%s/%s/%[1]d","name":"%[4]s %s %s","sku":"T%07[1]d","start_date":"%[7]s","days":%d,"price":"%d.00",`+
			`"availability":{"status":"%s","total":%d},"geography":{"primary_country":{"name":"%[5]s"}},"tags":["%[4]s","%[12]s"],"version":%d`,
		number, r.origin, r.resource, style, country, journey, time.Date(2030, 1, 1+number*7%730, 0, 0, 0, 0, time.UTC).Format(time.DateOnly),
		3+number%19, 500+number*37%4000, statuses[(number+version)%len(statuses)], (number+version)%16, styles[number/7%len(styles)], version)
	if r.Changes > 0 {
		body = fmt.Appendf(body, ",%s%.0f", ValidUntilField, math.Ceil(1000*float64(version*r.count+number)/r.Changes))
	}
	return append(body, '}')
}
