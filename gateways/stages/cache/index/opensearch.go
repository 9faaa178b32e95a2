package index

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"gatebench/gateways/stages/stage"
)

// OpenSearch is a store in a cluster, with an index for each collection.
type OpenSearch struct {
	client       *http.Client
	base, prefix string
	roundTrips   *atomic.Uint64
}

// NewOpenSearch connects on demand.
func NewOpenSearch(address, prefix string, roundTrips *atomic.Uint64) *OpenSearch {
	return &OpenSearch{stage.NewClient(time.Minute), strings.TrimSuffix(address, "/"), prefix, roundTrips}
}

// name has the version of the mapping and the terms, and a digest because the cluster's names have no case.
func (o *OpenSearch) name(c Collection) string {
	return fmt.Sprintf("/%s1-%s-%s", o.prefix, strings.ToLower(c.Resource+"-"+c.Language), digest(c.String())[:6])
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:16] }

// The cluster never analyses a document. It gets the terms, each after its path, and for sorting a field for each path.
var mapping = fmt.Sprintf(`{
 "settings": {"max_result_window": %d, "mapping.total_fields.limit": 10000, "auto_expand_replicas": "0-1"},
 "mappings": {
  "date_detection": false,
  "dynamic_templates": [{"order": {"path_match": "order.*", "mapping": {"type": "keyword", "index": false}}}],
  "properties": {"body": {"type": "keyword", "index": false, "doc_values": false}, "terms": {"type": "keyword", "doc_values": false}, "order": {"type": "object"}},
  "_source": {"includes": ["body"]}}}`, Deepest)

type indexed struct {
	Body  string              `json:"body"`
	Terms []string            `json:"terms,omitempty"`
	Order map[string][]string `json:"order,omitempty"`
}

func orderField(path string) string { return "order." + digest(path) }

// clusterError is an answer that is not 2xx.
type clusterError struct {
	status int
	text   string
}

func (e *clusterError) Error() string {
	return fmt.Sprintf("OpenSearch answered %d: %.300s", e.status, e.text)
}

func call[T any](ctx context.Context, o *OpenSearch, method, path string, body []byte) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, o.base+path, bytes.NewReader(body))
	if err != nil {
		return answer, errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", stage.JSON)
	request.Header["Idempotency-Key"] = nil // lets net/http send it again if a pooled connection has died
	o.roundTrips.Add(1)
	response, err := o.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		return answer, errors.Join(err, &clusterError{response.StatusCode, string(text)})
	}
	err = json.Unmarshal(text, &answer)
	return answer, err
}

// Loaded implements Store. It also creates the index, which has to come before any write.
func (o *OpenSearch) Loaded(ctx context.Context, c Collection) (bool, error) {
	type description struct {
		Mappings struct {
			Meta struct{ Loaded bool } `json:"_meta"`
		}
	}
	described, err := call[map[string]description](ctx, o, http.MethodGet, o.name(c)+"/_mapping", nil)
	if refused, is := errors.AsType[*clusterError](err); is && refused.status == http.StatusNotFound {
		_, err = call[struct{}](ctx, o, http.MethodPut, o.name(c), []byte(mapping))
	}
	return described[o.name(c)[1:]].Mappings.Meta.Loaded, err
}

// MarkLoaded implements Store.
func (o *OpenSearch) MarkLoaded(ctx context.Context, c Collection) error {
	_, err := call[struct{}](ctx, o, http.MethodPut, o.name(c)+"/_mapping", []byte(`{"_meta": {"loaded": true}}`))
	return err
}

// Write implements Store. With the time as the version, a gateway that shares the cluster cannot undo a later fetch.
func (o *OpenSearch) Write(ctx context.Context, c Collection, documents []Document, fetched time.Time) error {
	var lines []byte
	for _, d := range documents {
		action, content := "delete", []byte(nil)
		if d.Body != nil {
			action, content = "index", append(stage.Encode(toIndexed(d)), '\n')
		}
		lines = fmt.Appendf(lines, "{%q: {\"_id\": %s, \"version\": %d, \"version_type\": \"external_gte\"}}\n%s", action, stage.Encode(d.Key), fetched.UnixMicro(), content)
	}
	type outcome struct {
		Error *struct{ Type, Reason string }
	}
	answer, err := call[struct{ Items []map[string]outcome }](ctx, o, http.MethodPost, o.name(c)+"/_bulk?refresh=true&filter_path=items.*.error", lines)
	for _, item := range answer.Items {
		for _, o := range item {
			if o.Error.Type != "version_conflict_engine_exception" {
				return fmt.Errorf("OpenSearch refused a document: %s", o.Error.Reason)
			}
		}
	}
	return err
}

func toIndexed(d Document) indexed {
	out := indexed{Body: string(d.Body), Order: map[string][]string{}}
	for path, terms := range termsByPath(d) {
		field := digest(path)
		for _, term := range terms {
			if out.Terms = append(out.Terms, path+"\x00"+term); term < ordered.until {
				out.Order[field] = append(out.Order[field], term)
			}
		}
	}
	return out
}

type hit struct {
	ID     string   `json:"_id"`
	Source *indexed `json:"_source"`
	Error  *struct{ Reason string }
}

// Read implements Store.
func (o *OpenSearch) Read(ctx context.Context, c Collection, keys []string) ([][]byte, error) {
	answer, err := call[struct{ Docs []hit }](ctx, o, http.MethodPost, o.name(c)+"/_mget?realtime=false", fmt.Appendf(nil, `{"ids": %s}`, stage.Encode(keys)))
	bodies := make([][]byte, len(keys))
	for i, found := range answer.Docs[:min(len(keys), len(answer.Docs))] {
		if found.Error != nil {
			return nil, errors.New("OpenSearch: " + found.Error.Reason)
		} else if found.Source != nil {
			bodies[i] = []byte(found.Source.Body)
		}
	}
	return bodies, err
}

// Keys implements Store.
func (o *OpenSearch) Keys(ctx context.Context, c Collection, after string, n int) (keys []string, err error) {
	request := newSearchRequest(Query{Take: n})
	if request.Source, request.Count = false, false; after != "" {
		request.After = []string{keyTerm(after)}
	}
	answer, err := o.search(ctx, c, request)
	for _, found := range answer.Hits.Hits {
		keys = append(keys, found.ID)
	}
	return keys, err
}

// Search implements Store.
func (o *OpenSearch) Search(ctx context.Context, c Collection, q Query) (Found, error) {
	answer, err := o.search(ctx, c, newSearchRequest(q))
	found := Found{Count: answer.Hits.Total.Value}
	for _, h := range answer.Hits.Hits {
		found.Bodies = append(found.Bodies, []byte(h.Source.Body))
	}
	return found, err
}

type searchAnswer struct {
	Hits struct {
		Total struct{ Value int }
		Hits  []hit
	}
}

func (o *OpenSearch) search(ctx context.Context, c Collection, request searchRequest) (searchAnswer, error) {
	return call[searchAnswer](ctx, o, http.MethodPost, o.name(c)+"/_search?allow_partial_search_results=false", stage.Encode(request))
}

// Drop deletes the indexes whose names have the prefix.
func (o *OpenSearch) Drop(ctx context.Context) error {
	_, err := call[struct{}](ctx, o, http.MethodDelete, "/"+url.PathEscape(o.prefix)+"*", nil)
	return err
}

// Close implements Store.
func (o *OpenSearch) Close() error {
	o.client.CloseIdleConnections()
	return nil
}
