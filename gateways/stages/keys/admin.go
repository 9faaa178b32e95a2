package keys

import (
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"time"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// admin is the routes of ApiAxle's admin API.
type admin struct {
	catalog
	statistics *statistics
}

// answer is a route's results.
type answer struct {
	results    json.RawMessage
	pagination *pagination
}

func reply[T any](results T, err error) (answer, error) {
	return answer{results: stage.Encode(results)}, err
}

type route func(*http.Request) (answer, error)

func (a admin) serve(routes *http.ServeMux) {
	handle := func(pattern string, r route, parameters ...string) { routes.Handle(pattern, r.taking(parameters)) }
	for _, t := range []table{apis, keys, keyrings} {
		one := " /v1/" + t.kind + "/{name}"
		handle("POST"+one, func(r *http.Request) (answer, error) {
			return withBody(r, func(body []byte) (answer, error) { return reply(a.create(r.Context(), t, r.PathValue("name"), body)) })
		})
		handle("PUT"+one, func(r *http.Request) (answer, error) {
			return withBody(r, func(body []byte) (answer, error) { return reply(a.update(r.Context(), t, r.PathValue("name"), body)) })
		})
		handle("GET"+one, func(r *http.Request) (answer, error) { return reply(a.describe(r.Context(), t, r.PathValue("name"))) })
		handle("DELETE"+one, func(r *http.Request) (answer, error) {
			return reply(true, a.remove(r.Context(), t, r.PathValue("name")))
		})
		handle("GET /v1/"+t.kind+"s", func(r *http.Request) (answer, error) { return a.paged(r, t, t, false) }, "from", "to", "resolve")
		filters := map[table][]string{apis: {"forkey"}, keys: {"forapi"}, keyrings: {"forkey", "forapi"}}[t]
		handle("GET"+one+"/stats", a.usage(t), append(filters, "from", "to", "granularity")...)
		if t == keys {
			handle("GET"+one+"/apis", a.linked(keys, apis), "resolve")
			continue
		}
		handle("GET"+one+"/keys", a.linked(t, keys), "from", "to", "resolve")
		for verb, linked := range map[string]bool{"/linkkey": true, "/unlinkkey": false} {
			handle("PUT"+one+verb+"/{key}", func(r *http.Request) (answer, error) {
				return reply(a.link(r.Context(), t, r.PathValue("name"), r.PathValue("key"), linked))
			})
		}
	}
	routes.HandleFunc("GET /v1/ping", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pong") })
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, r, refusal(http.StatusNotFound, "NotFoundError", "'%s' not found.", r.RequestURI))
	})
}

func (run route) taking(parameters []string) http.Handler {
	parameters = append(parameters, "format")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name := range r.URL.Query() {
			if !slices.Contains(parameters, name) {
				fail(w, r, invalid(config.Unknown("parameter", name, parameters)))
				return
			}
		}
		got, err := run(r)
		if err != nil {
			fail(w, r, err)
			return
		}
		stage.Respond(w, http.StatusOK, envelope[json.RawMessage]{meta{1, http.StatusOK, got.pagination}, got.results})
	})
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	p, known := errors.AsType[*problem](err)
	if !known {
		p = storeUnavailable()
		p.Info = err.Error()
	}
	contentType, body := p.render(wantsXML(r.URL.Query().Get("format"), r.Header.Get("Accept"), ""))
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(p.status)
	_, _ = w.Write(body)
}

func withBody(r *http.Request, use func([]byte) (answer, error)) (answer, error) {
	const largest = 1 << 20
	declared := r.Header.Get("Content-Type")
	if declared == "" {
		return answer{}, refusal(http.StatusBadRequest, "InvalidContentType", "Content-type is a required header.")
	}
	if media, _, _ := mime.ParseMediaType(declared); media != stage.JSON {
		return answer{}, refusal(http.StatusBadRequest, "InvalidContentType", "%s is not a supported content type.", declared)
	}
	body, err := config.ReadTextFrom(r.Body, "the body", largest)
	if err != nil {
		return answer{}, invalid(err)
	}
	return use(body)
}

func number(r *http.Request, name string, standard int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return standard, nil
	}
	value, err := strconv.ParseUint(text, 10, 48)
	if err != nil {
		return 0, invalid(config.Errorf(name, "%q is not a whole number from 0 up", text))
	}
	return int(value), nil
}

func (a admin) usage(t table) route {
	return func(r *http.Request) (answer, error) {
		const standardSpan = 600
		name, query, now := r.PathValue("name"), r.URL.Query(), int(time.Now().Unix())
		_, findErr := a.find(r.Context(), t, name)
		from, fromErr := number(r, "from", now-standardSpan)
		to, toErr := number(r, "to", now)
		granularity, granularityErr := granularityNamed(query.Get("granularity"))
		if err := config.First(findErr, fromErr, toErr, granularityErr); err != nil {
			return answer{}, err
		}
		q := question{[]table{{t.kind, name}}, query.Get("forapi"), granularity, int64(from), int64(to)}
		switch forKey := query.Get("forkey"); {
		case t == keyrings:
			members, err := a.store.names(r.Context(), links(t, name, keys), everything)
			if q.series = nil; err != nil {
				return answer{}, err
			}
			for _, member := range members {
				if forKey == "" || forKey == member {
					q.series = append(q.series, table{keys.kind, member})
				}
			}
		case forKey != "":
			q.series, q.api = []table{{keys.kind, forKey}}, name
		}
		return reply(a.statistics.read(r.Context(), q))
	}
}

func granularityNamed(name string) (int, error) {
	var valid []string
	for i, g := range granularities {
		if valid = append(valid, g.name); g.name == name || name == "" && g.name == "minute" {
			return i, nil
		}
	}
	return 0, invalid(config.Unknown("granularity", name, valid))
}
