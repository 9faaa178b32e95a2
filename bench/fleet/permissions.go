package fleet

import (
	"fmt"
	"os"
	"slices"

	"gatebench/bench/scenario"
	"gatebench/gateways/external"
	"gatebench/gateways/stages"
	"gatebench/internal/config"
)

// Permissions are what a worker's owner lets scenarios do, beyond running gatebench's own parts against each other.
type Permissions struct {
	// Commands covers all that could run a program of the scenario's choosing, or read or write the host's files.
	Commands bool
	// Outside covers all that could send requests to an address of the scenario's choosing.
	Outside bool
}

// check takes the scenario's text as well, in which the coordinator has already put its own variables.
func (p Permissions) check(s *scenario.Scenario, text []byte, host string) error {
	for _, match := range config.Variable.FindAllSubmatch(text, -1) {
		if _, set := os.LookupEnv(string(match[1])); set && !p.Commands {
			return fmt.Errorf("the scenario would read the worker's own %s; start the worker with --allow-commands", match[0])
		}
	}
	for _, g := range s.Gateways {
		starts := g.Kind != scenario.Running && slices.Contains(s.Fleet.Gateways, host)
		if what := local(g); what != "" && starts && !p.Commands {
			return fmt.Errorf("gateway %s %s; start the worker with --allow-commands", g.Name, what)
		}
		if (g.Kind == scenario.Running && reaches(s.Fleet.Layout, host) || starts && callsOutside(g.Stages)) && !p.Outside {
			return fmt.Errorf("gateway %s would send load outside the fleet; start the worker with --allow-outside", g.Name)
		}
	}
	for _, backend := range s.Backends {
		if backend.Source != nil && backend.Source.Subscribers != nil && !p.Outside {
			return fmt.Errorf("backend %s would send webhooks outside the fleet; start the worker with --allow-outside", backend.Name)
		}
	}
	return nil
}

// reaches reports whether a host sends requests to a gateway that is already running.
func reaches(l scenario.Layout, host string) bool {
	return slices.Contains(l.Drivers, host) || len(l.Gateways) > 0 && l.Gateways[0] == host
}

// local says in what way a gateway goes beyond gatebench's own code and temporary files, if any.
func local(g scenario.Gateway) string {
	contestant, _ := external.Find(g.Model)
	switch {
	case g.Kind != scenario.BuiltIn && (g.Kind != scenario.Contestant || g.TemplateText != contestant.Template(g.Flow)), g.Dir != "":
		return "is a command"
	case slices.ContainsFunc(scenario.ServersOf(g.Stages), func(s scenario.ServerSetting) bool { return *s.URL == scenario.Start }):
		return "starts a server"
	case slices.ContainsFunc(g.Stages, func(e stages.Entry) bool {
		return e.Keys != nil && e.Keys.Dir != "" || e.Cache != nil && e.Cache.Dir != ""
	}):
		return "has a dir"
	}
	for name := range g.Env {
		if !slices.Contains([]string{"GOGC", "GOMAXPROCS", "GOMEMLIMIT"}, name) {
			return "sets " + name
		}
	}
	return ""
}

func callsOutside(list stages.List) bool {
	return len(scenario.ServersOf(list)) > 0 || slices.ContainsFunc(list, func(e stages.Entry) bool {
		if e.Keys != nil {
			for _, api := range e.Keys.APIs {
				if api.EndPoint != "" {
					return true
				}
			}
		}
		return e.Cache != nil && (e.Cache.Source != "" || e.Cache.Subscribers != nil)
	})
}
