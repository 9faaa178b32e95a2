package scenario

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"

	"gatebench/gateways/stages"
	"gatebench/internal/config"
	"gatebench/internal/servers"
)

// Start stands in place of a server's URL, to have the harness start one.
const Start = "start"

// ServerSetting is a stage's setting that takes a server's URL.
type ServerSetting struct {
	Kind servers.Kind
	URL  *string
	// Prefix is the setting that keeps one user of the server apart from another, if there is one.
	Prefix *string
}

// ServersOf lists the settings that are given.
func ServersOf(list stages.List) (all []ServerSetting) {
	for _, e := range list {
		switch {
		case e.Keys != nil:
			all = append(all, ServerSetting{servers.Redis, &e.Keys.Redis, &e.Keys.Prefix})
		case e.Authorize != nil:
			a := e.Authorize
			all = append(all, ServerSetting{servers.Redis, &a.Redis, &a.Prefix}, ServerSetting{servers.Postgres, &a.Postgres, nil}, ServerSetting{servers.OPA, &a.OPA, nil})
		case e.Cache != nil:
			all = append(all, ServerSetting{servers.OpenSearch, &e.Cache.OpenSearch, &e.Cache.Prefix})
		}
	}
	return slices.DeleteFunc(all, func(s ServerSetting) bool { return *s.URL == "" })
}

// checkStages is what a scenario asks of resolved stages, beyond what a gateway file does.
func (s *Scenario) checkStages(list stages.List) (err error) {
	list.Private(func(value *string, secret bool) { err = config.First(err, s.Secrets.noteSetting(*value, secret)) })
	for _, server := range ServersOf(list) {
		if *server.URL != Start {
			continue
		}
		_, missing := server.Kind.Program()
		if s.Fleet != nil {
			missing = errors.New("a fleet starts no servers; give " + string(server.Kind) + " a URL that the gateways' hosts can reach")
		}
		err = config.First(err, missing)
	}
	return config.At("stages", err)
}

// addStagedGateways follows each plain built-in gateway with a copy for each of the scenario's stages, which has that
// stage and those before it. The differences between them are what each stage costs.
func (s *Scenario) addStagedGateways(dir string) error {
	if len(s.Stages) == 0 {
		return nil
	}
	if err := config.At("stages", s.Stages.Resolve(dir, anyone)); err != nil {
		return err
	}
	if err := s.checkStages(s.Stages); err != nil {
		return err
	}
	var all []Gateway
	for _, g := range s.Gateways {
		if all = append(all, g); g.Kind != BuiltIn || g.Stages != nil {
			continue
		}
		for i, e := range s.Stages {
			g.Name, g.Stages, g.derived = g.Name+"+"+e.Name(), s.Stages[:i+1], true
			if slices.Contains(s.gatewayNames(), g.Name) {
				return config.Errorf("stages", "a gateway is already called %s", strconv.Quote(g.Name))
			}
			g.trustDriver()
			all = append(all, g)
		}
	}
	if len(all) == len(s.Gateways) {
		return config.Errorf("stages", "are for built-in gateways that have none of their own, and there are no such gateways")
	}
	s.Gateways = all
	return nil
}

var anyone = config.Networks{{Prefix: netip.MustParsePrefix("0.0.0.0/0")}, {Prefix: netip.MustParsePrefix("::/0")}}

// trustDriver lets the driver say who is calling. The gateway lasts for one trial, and guards only mocks.
func (g *Gateway) trustDriver() {
	if g.TrustedProxies == nil && slices.ContainsFunc(g.Stages, func(e stages.Entry) bool { return e.Authorize != nil }) {
		g.TrustedProxies = anyone
	}
}
