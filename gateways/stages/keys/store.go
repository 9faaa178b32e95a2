package keys

import (
	"context"
	"time"
)

// table is named entries, in the order that they were first put. Links are entries with no value.
type table struct {
	kind, owner string
}

// The tables of objects.
var (
	apis     = table{kind: "api"}
	keys     = table{kind: "key"}
	keyrings = table{kind: "keyring"}
)

// links is the table of an object's links to one kind of object. Each link is in the tables of both its ends.
func links(from table, name string, to table) table { return table{from.kind + "-" + to.kind, name} }

// edit puts an entry, or removes it if value is nil.
type edit struct {
	table
	name  string
	value []byte
}

// span picks entries by position, ends included. A last of -1 is the end.
type span struct {
	first, last int
	newestFirst bool
}

var everything = span{last: -1}

// store is where the stage's state is: in this process, or in Redis.
type store interface {
	// get gives nil for an entry that is not there.
	get(ctx context.Context, t table, name string) ([]byte, error)
	names(ctx context.Context, t table, within span) ([]string, error)
	// change makes all of plan's edits or none, and only if nothing has changed since plan began.
	change(ctx context.Context, plan func() ([]edit, error)) error

	// api and key never wait, and may be out of date.
	api(name []byte) *api
	key(name []byte, of *api) (k *key, linked bool)
	// settle checks that a claim rests on what is stored now, and if so charges it, all in one step.
	settle(c *claim, now time.Time) (current bool, err error)

	addCounts(ctx context.Context, counts []count) error
	readCounts(ctx context.Context, pages []page) ([]count, error)

	Close() error
}

// claim is what a decision rests on, and what it asks for.
type claim struct {
	apiName, keyName []byte
	api              *api
	key              *key
	linked           bool

	// caller is a keyless caller's address.
	caller string
	// limits are below 0 for the windows that are not to be charged.
	limits [windows]int
	charge
}
