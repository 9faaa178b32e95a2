package cache

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"gatebench/gateways/stages/cache/index"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
	"gatebench/internal/sieve"
)

// source is the system of record.
type source struct {
	client    *http.Client
	base, key string
	pageSize  int
}

func newSource(c *Config, timeout time.Duration) source {
	const standardPageSize = 100
	client := stage.NewClient(timeout)
	// Some sources insist on a trailing slash.
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if first := via[0].URL; len(via) > 2 || next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return source{client, strings.TrimSuffix(c.Source, "/"), c.ApplicationKey, cmp.Or(c.PageSize, standardPageSize)}
}

var errAbsent = errors.New("the source has no such thing")

func (s source) get(ctx context.Context, target, language string) ([]byte, error) {
	const largest = 64 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base+target, nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	request.Header = http.Header{"Accept": {stage.JSON}, "Accept-Language": {language}, "User-Agent": {sieve.RefreshAgent}}
	if s.key != "" {
		request.Header.Set(sieve.KeyHeader, s.key)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := config.ReadTextFrom(response.Body, "the reply to "+target, largest)
	switch response.StatusCode {
	case http.StatusOK:
		return body, err
	case http.StatusNotFound, http.StatusGone:
		return nil, fmt.Errorf("%w as %s", errAbsent, target)
	}
	return nil, fmt.Errorf("the source answered %s with %d", target, response.StatusCode)
}

// document gives nil for one that is gone.
func (s source) document(ctx context.Context, e entry) ([]byte, error) {
	body, err := s.get(ctx, (&url.URL{Path: "/" + e.Resource + "/" + e.Key}).EscapedPath(), e.Language)
	if errors.Is(err, errAbsent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	d, err := parseDocument(body)
	if id, _, _ := strings.Cut(d.Key, "/"); err == nil && d.Key != e.Key && id != e.Key {
		err = fmt.Errorf("the source answered %s with the document %q", e.name(), d.Key)
	}
	return d.Body, err
}

// parseDocument drops the layout, which differs between a list and a single document.
func parseDocument(text []byte) (index.Document, error) {
	compact := bytes.NewBuffer(make([]byte, 0, len(text)))
	if err := json.Compact(compact, text); err != nil {
		return index.Document{}, fmt.Errorf("the source sent a document that is not JSON: %w", err)
	}
	d := index.Document{Body: bytes.ToValidUTF8(compact.Bytes(), []byte("\uFFFD"))}
	if d.Key = keyFor(gjson.GetBytes(d.Body, "id").String(), gjson.GetBytes(d.Body, "variation_id").String()); !validKey(d.Key) {
		return d, fmt.Errorf("the source sent a document with no usable id: %.80s", d.Body)
	}
	return d, nil
}

// pages visits a whole collection. It takes only the query from each link, so it never leaves the source.
func (s source) pages(ctx context.Context, c index.Collection, visit func([]index.Document) error) error {
	for query := sieve.SizeParameter + "=" + strconv.Itoa(s.pageSize); ; {
		list, err := s.page(ctx, c, query)
		if err != nil || len(list.Results) == 0 {
			return err
		}
		page := make([]index.Document, len(list.Results))
		for i, text := range list.Results {
			if page[i], err = parseDocument(text); err != nil {
				return err
			}
		}
		next := slices.IndexFunc(list.Links, func(l sieve.Link) bool { return l.Rel == "next" })
		if err := visit(page); err != nil || next < 0 {
			return err
		}
		location, err := url.Parse(list.Links[next].Href)
		if err != nil || location.RawQuery == query || location.RawQuery == "" {
			return fmt.Errorf("the source's link to the next page of %s leads nowhere new", c.Resource)
		}
		query = location.RawQuery
	}
}

// page tries more than once, so that one hiccup does not send a long load back to its start.
func (s source) page(ctx context.Context, c index.Collection, query string) (list sieve.List, err error) {
	const attempts, rest = 4, 100 * time.Millisecond
	body, err := s.get(ctx, "/"+c.Resource+"?"+query, c.Language)
	for attempt := 1; err != nil && attempt < attempts && pause(ctx, time.Duration(attempt)*rest); attempt++ {
		body, err = s.get(ctx, "/"+c.Resource+"?"+query, c.Language)
	}
	if err == nil && (json.Unmarshal(body, &list) != nil || list.Results == nil) {
		err = fmt.Errorf("the source's /%s is not a list with results: %.80s", c.Resource, body)
	}
	return list, err
}
