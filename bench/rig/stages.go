package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"gatebench/bench/monitor"
	"gatebench/bench/scenario"
	"gatebench/gateways/stages"
	"gatebench/gateways/stages/authorize"
	"gatebench/gateways/stages/cache/index"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
	"gatebench/internal/servers"
)

// server is one that the rig started. It lasts for the run, and trials keep out of each other's way in it.
type server struct {
	*process
	kind servers.Kind
	url  string
}

func (p *Part) server(kind servers.Kind) (*server, error) {
	if s := p.rig.servers[kind]; s != nil && !s.gone() {
		return s, nil
	}
	addresses, err := freeAddresses("", 1)
	if err != nil {
		return nil, err
	}
	own, err := servers.SetUp(p.ctx, kind, p.rig.scratch.dir, addresses[0])
	if err != nil {
		return nil, err
	}
	started, err := launch(order{Path: own.Args[0], Args: own.Args, Dir: own.Dir, Owner: own.Owner, CPUs: p.placement.rig, Grace: time.Second}, own.Env, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("%s could not be started: %w", kind, err)
	}
	p.rig.servers[kind] = &server{started, kind, own.URL}
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	go func() {
		<-started.ended
		cancel()
	}()
	if err := own.Await(ctx); err != nil {
		started.stop()
		return nil, fmt.Errorf("%s did not start: %w\n%s", kind, err, started.output.last(strings.TrimSpace))
	}
	return p.rig.servers[kind], nil
}

// fitStages gives the gateway's stages their servers, and names there that no other attempt uses.
func (p *Part) fitStages() (stages.List, error) {
	list, private := p.gateway.Stages.SelfContained(), "gatebench-"+strings.ToLower(p.id)+"-"
	for _, setting := range scenario.ServersOf(list) {
		if *setting.URL = config.Expand(*setting.URL); *setting.URL == scenario.Start {
			s, err := p.server(setting.Kind)
			if err != nil {
				return nil, err
			}
			if *setting.URL = s.url; !slices.Contains(p.servers, s) {
				p.servers, p.stores = append(p.servers, s), append(p.stores, monitor.Below(s.supervisor))
			}
		}
		if setting.Prefix != nil && *setting.Prefix == "" {
			*setting.Prefix = private
			p.atEnd(func() {
				tidy(func(ctx context.Context) error { return forget(ctx, setting.Kind, *setting.URL, private) })
			})
		}
	}
	for _, e := range list {
		if e.Authorize != nil && e.Authorize.Postgres != "" && len(e.Authorize.Users) > 0 {
			if err := p.seedPostgres(e.Authorize); err != nil {
				return nil, failure{reason: "its users could not be put in Postgres: " + err.Error()}
			}
		}
	}
	return list, nil
}

// forReplica gives a replica's stages their own folders.
func (p *Part) forReplica(list stages.List, r *replica) stages.List {
	list = list.Clone()
	for _, e := range list {
		if e.Cache != nil {
			e.Cache.Dir, e.Cache.ApplicationKey = cmp.Or(e.Cache.Dir, filepath.Join(r.dir, "cache")), cmp.Or(e.Cache.ApplicationKey, p.Scenario.Token)
		}
	}
	return list
}

// tidy does what it can: a server that has gone has no need of it.
func tidy(do func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = do(ctx)
}

func forget(ctx context.Context, kind servers.Kind, address, prefix string) error {
	if kind == servers.OpenSearch {
		return index.NewOpenSearch(address, prefix, new(atomic.Uint64)).Drop(ctx)
	}
	client, err := stage.OpenRedis(address)
	if err != nil {
		return err
	}
	defer client.Close()
	const atOnce = 1000
	pipe := client.Pipeline()
	for name := range client.Scan(ctx, 0, prefix+"*", atOnce).Iterator().Vals(ctx) {
		pipe.Unlink(ctx, name)
	}
	_, err = pipe.Exec(ctx)
	return err
}

// seedPostgres puts the users in a schema of their own, so that no table of the server's owner is touched.
func (p *Part) seedPostgres(c *authorize.Config) error {
	address, schema := c.Postgres, "gatebench_"+strings.ToLower(rand.Text())
	location, err := url.Parse(address)
	if err != nil || location.Scheme == "" {
		return errors.New("postgres has to be a URL")
	}
	location.RawQuery = strings.TrimPrefix(location.RawQuery+"&search_path="+schema, "&")
	inSchema := func(ctx context.Context, do func(*pgx.Conn) error) error {
		conn, err := pgx.Connect(ctx, location.String())
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		return do(conn)
	}
	users, _ := c.EachUser()
	c.Postgres, c.Users = location.String(), nil
	return inSchema(p.ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(p.ctx, "CREATE SCHEMA "+schema); err != nil {
			return err
		}
		p.atEnd(func() {
			tidy(func(ctx context.Context) error {
				return inSchema(ctx, func(conn *pgx.Conn) error {
					_, err := conn.Exec(ctx, "DROP SCHEMA "+schema+" CASCADE")
					return err
				})
			})
		})
		return authorize.Seed(p.ctx, conn, users)
	})
}
