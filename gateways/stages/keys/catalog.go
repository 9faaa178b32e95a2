package keys

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// catalog is the admin's operations on objects and links, for any store.
type catalog struct{ store store }

// fields are an object's, still in JSON, so that a change can be laid over them.
type fields map[string]json.RawMessage

func invalid(err error) *problem { return refusal(http.StatusBadRequest, "ValidationError", "%v", err) }

func (c catalog) find(ctx context.Context, t table, name string) (json.RawMessage, error) {
	value, err := c.store.get(ctx, t, name)
	if err == nil && value == nil {
		kind := strings.ToUpper(t.kind[:1]) + t.kind[1:]
		return nil, refusal(http.StatusNotFound, kind+"NotFoundError", "%s '%s' not found.", kind, name)
	}
	return value, err
}

func (c catalog) create(ctx context.Context, t table, name string, given []byte) (created json.RawMessage, err error) {
	err = c.store.change(ctx, func() (edits []edit, err error) {
		if old, err := c.store.get(ctx, t, name); err != nil {
			return nil, err
		} else if old != nil {
			return nil, refusal(http.StatusBadRequest, "AlreadyExists", "'%s' already exists.", name)
		}
		created, edits, err = c.revise(ctx, t, name, nil, given)
		return edits, err
	})
	return created, err
}

type revision struct {
	New json.RawMessage `json:"new"`
	Old json.RawMessage `json:"old"`
}

func (c catalog) update(ctx context.Context, t table, name string, given []byte) (r revision, err error) {
	err = c.store.change(ctx, func() (edits []edit, err error) {
		if r.Old, err = c.find(ctx, t, name); err == nil {
			r.New, edits, err = c.revise(ctx, t, name, r.Old, given)
		}
		return edits, err
	})
	return r, err
}

// ensure creates objects, or lays the given fields over those that exist.
func (c catalog) ensure(ctx context.Context, t table, names []string, given []byte) error {
	const atOnce = 500
	for some := range slices.Chunk(names, atOnce) {
		err := c.store.change(ctx, func() (all []edit, err error) {
			for _, name := range some {
				old, err := c.store.get(ctx, t, name)
				if err != nil {
					return nil, err
				}
				_, edits, err := c.revise(ctx, t, name, old, given)
				if err != nil {
					return nil, err
				}
				all = append(all, edits...)
			}
			return all, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// revise lays given fields over old ones, if there are any, and checks the outcome.
func (c catalog) revise(ctx context.Context, t table, name string, old, given []byte) (value []byte, edits []edit, err error) {
	merged, changes, stamp := fields{}, fields{}, "createdAt"
	if len(bytes.TrimSpace(given)) > 0 && json.Unmarshal(given, &changes) != nil {
		return nil, nil, invalid(errors.New("the body is not a JSON object"))
	}
	if old != nil {
		if stamp, err = "updatedAt", json.Unmarshal(old, &merged); err != nil {
			return nil, nil, err
		}
	}
	for field, value := range changes {
		if field != "createdAt" && field != "updatedAt" { // so that what was read can be sent back
			merged[field] = value
		}
	}
	merged[stamp] = stage.Encode(time.Now().UnixMilli())
	switch t {
	case apis:
		a, err := build(name, merged, newAPI)
		if err != nil {
			return nil, nil, err
		}
		value = stage.Encode(a.APIFields)
	case keys:
		k, err := build(name, merged, newKey)
		if err == nil {
			edits, err = c.linksAskedFor(ctx, k, changes["apiLimits"] != nil)
		}
		if err != nil {
			return nil, nil, err
		}
		k.ForAPIs = nil
		value = stage.Encode(k.KeyFields)
	default:
		ring, err := build(name, merged, func(name string, d Dates) (*Dates, error) { return &d, checkName(name) })
		if err != nil {
			return nil, nil, err
		}
		value = stage.Encode(ring)
	}
	return value, append(edits, edit{t, name, value}), nil
}

// build is load for what a user gave. The JSON library would take names in any case.
func build[F, T any](name string, given fields, from func(string, F) (*T, error)) (*T, error) {
	var valid []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[F]()) {
		if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != "" {
			valid = append(valid, tag)
		}
	}
	for field := range given {
		if !slices.Contains(valid, field) {
			return nil, invalid(config.Unknown("field", field, valid))
		}
	}
	built, err := load(name, stage.Encode(given), from)
	if mistyped, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		field := mistyped.Field[strings.LastIndex(mistyped.Field, ".")+1:]
		err = config.Errorf(field, "expected %v, not %s", mistyped.Type, mistyped.Value)
	}
	if err != nil {
		return nil, invalid(err)
	}
	return built, nil
}

func (c catalog) linksAskedFor(ctx context.Context, k *key, newLimits bool) (edits []edit, err error) {
	named := k.ForAPIs
	if newLimits {
		named = slices.Concat(named, slices.Sorted(maps.Keys(k.limits)))
	}
	for _, name := range named {
		if found, err := c.store.get(ctx, apis, name); err != nil {
			return nil, err
		} else if found == nil {
			return nil, refusal(http.StatusBadRequest, "ValidationError", "API '%s' doesn't exist.", name)
		}
	}
	for _, name := range k.ForAPIs {
		edits = append(edits, linkEdits(apis, name, keys, k.name, true)...)
	}
	return edits, nil
}

func linkEdits(from table, fromName string, to table, toName string, linked bool) []edit {
	var value []byte
	if linked {
		value = []byte{}
	}
	return []edit{{links(from, fromName, to), toName, value}, {links(to, toName, from), fromName, value}}
}

// link joins a key to an API or a key ring, or parts them, and gives the key.
func (c catalog) link(ctx context.Context, t table, name, keyName string, linked bool) (key json.RawMessage, err error) {
	err = c.store.change(ctx, func() (_ []edit, err error) {
		if _, err = c.find(ctx, t, name); err == nil {
			key, err = c.find(ctx, keys, keyName)
		}
		return linkEdits(t, name, keys, keyName, linked), err
	})
	return key, err
}

func (c catalog) remove(ctx context.Context, t table, name string) error {
	return c.store.change(ctx, func() ([]edit, error) {
		if _, err := c.find(ctx, t, name); err != nil {
			return nil, err
		}
		edits := []edit{{t, name, nil}}
		for _, other := range []table{apis, keys, keyrings} {
			linked, err := c.store.names(ctx, links(t, name, other), span{last: -1, newestFirst: true})
			if err != nil {
				return nil, err
			}
			for _, otherName := range linked {
				edits = append(edits, linkEdits(t, name, other, otherName, false)...)
			}
		}
		return edits, nil
	})
}

// describe is find, with a key's linked APIs added.
func (c catalog) describe(ctx context.Context, t table, name string) (json.RawMessage, error) {
	value, err := c.find(ctx, t, name)
	if err != nil || t != keys {
		return value, err
	}
	var described struct {
		KeyFields
		APIs []string `json:"apis"`
	}
	linked, err := c.store.names(ctx, links(keys, name, apis), everything)
	described.APIs = append([]string{}, linked...)
	err = errors.Join(err, json.Unmarshal(value, &described.KeyFields))
	return stage.Encode(described), err
}
