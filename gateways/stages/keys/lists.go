package keys

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"gatebench/internal/config"
)

type pagination struct {
	Next neighbour `json:"next"`
	Prev neighbour `json:"prev"`
}

// neighbour is empty if there is no such page.
type neighbour struct {
	Href string `json:"href,omitempty"`
	From *int   `json:"from,omitempty"`
	To   *int   `json:"to,omitempty"`
}

func (a admin) linked(from, to table) route {
	return func(r *http.Request) (answer, error) {
		name := r.PathValue("name")
		if _, err := a.find(r.Context(), from, name); err != nil {
			return answer{}, err
		}
		if to == apis {
			got, _, err := a.list(r, links(from, name, to), to, everything)
			return got, err
		}
		return a.paged(r, links(from, name, to), to, true)
	}
}

// paged lists one page of a table, whose entries name objects of a kind.
func (a admin) paged(r *http.Request, t, kind table, newestFirst bool) (answer, error) {
	from, fromErr := number(r, "from", 0)
	to, toErr := number(r, "to", 10)
	if err := config.First(fromErr, toErr); err != nil {
		return answer{}, err
	}
	if to < from {
		return answer{}, invalid(errors.New("to is less than from"))
	}
	got, found, err := a.list(r, t, kind, span{from, to, newestFirst})
	at := func(first, last int) neighbour {
		resolve, _ := resolving(r)
		return neighbour{fmt.Sprintf("http://%s%s?from=%d&to=%d&resolve=%t", r.Host, r.URL.EscapedPath(), first, last, resolve), &first, &last}
	}
	got.pagination = new(pagination)
	if width := to - from; found >= max(width, 1) {
		got.pagination.Next = at(to+1, to+1+width)
	}
	if from > 0 {
		got.pagination.Prev = at(max(0, from-1-(to-from)), from-1)
	}
	return got, err
}

func resolving(r *http.Request) (bool, error) {
	resolve, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("resolve"), "false"))
	if err != nil {
		return false, invalid(config.Errorf("resolve", "expected true or false"))
	}
	return resolve, nil
}

func (a admin) list(r *http.Request, t, kind table, within span) (_ answer, found int, err error) {
	resolve, resolveErr := resolving(r)
	names, err := a.store.names(r.Context(), t, within)
	if err = config.First(resolveErr, err); err != nil || !resolve {
		got, err := reply(append([]string{}, names...), err)
		return got, len(names), err
	}
	details := map[string]json.RawMessage{}
	for _, name := range names {
		if details[name], err = a.store.get(r.Context(), kind, name); err != nil {
			break
		}
	}
	got, err := reply(details, err)
	return got, len(names), err
}
