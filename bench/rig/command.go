package rig

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"gatebench/bench/scenario"
	"gatebench/gateways"
	"gatebench/gateways/external"
	"gatebench/gateways/stages"
	"gatebench/internal/certificate"
	"gatebench/internal/config"
	"gatebench/internal/programs"
)

// commandGrace is long enough for docker run to pass SIGTERM on. Our own gateways have nothing to save.
const commandGrace = 5 * time.Second

func (p *Part) startReplica(r *replica, fitted stages.List, cpus []int) error {
	addresses, err := freeAddresses(p.rig.address, 2)
	if err != nil {
		return err
	}
	if r.dir, err = p.rig.TempDir(); err != nil {
		return err
	}
	r.listen, r.origin = addresses[0], "http://"+addresses[0].String()
	values := p.gatewayValues(r, len(cpus))
	o := order{CPUs: cpus, Dir: p.gateway.Dir}
	switch p.gateway.Kind {
	case scenario.BuiltIn:
		r.admin = addresses[1].String()
		err = p.orderBuiltIn(&o, r, p.forReplica(fitted, r))
	case scenario.Contestant:
		err = p.orderContestant(&o, values)
	default:
		err = p.orderCommand(&o, r, values)
	}
	if err != nil {
		return err
	}
	env, err := p.fillIn(&o, values)
	if err != nil {
		return err
	}
	if r.process, err = launch(o, env, nil, nil); err != nil {
		return failure{reason: "it could not be started: " + err.Error()}
	}
	return nil
}

func (p *Part) route() []string { return p.backends[:len(p.Scenario.Route(p.gateway))] }

func (p *Part) routeAddresses() (addresses []string) {
	for _, backend := range p.route() {
		addresses = append(addresses, strings.TrimPrefix(backend, "http://"))
	}
	return addresses
}

// gatewayValues are what a gateway is told, in its environment, its arguments and its template.
func (p *Part) gatewayValues(r *replica, cpus int) scenario.Environment {
	g := p.gateway
	values := scenario.Environment{
		"GATEWAY_LISTEN": r.listen.String(), "GATEWAY_PORT": strconv.Itoa(int(r.listen.Port())),
		"GATEWAY_BACKENDS": strings.Join(p.route(), ","), "GATEWAY_CPUS": strconv.Itoa(cpus),
		"GATEWAY_FLOW": g.Flow, "GATEWAY_WORK": strconv.Itoa(*g.Work), "GATEWAY_DIR": r.dir,
	}
	for i, address := range p.routeAddresses() {
		values["GATEWAY_BACKEND_"+strconv.Itoa(i+1)] = address
	}
	if g.Workers != nil {
		values["GATEWAY_WORKERS"] = strconv.Itoa(*g.Workers)
	}
	if g.TemplateText != "" {
		values["GATEWAY_CONFIG"] = filepath.Join(r.dir, filepath.Base(cmp.Or(g.Template, "gateway.conf")))
	}
	return values
}

func (p *Part) orderBuiltIn(o *order, r *replica, own stages.List) error {
	file := gateways.File{Listen: r.listen.String(), Backends: p.route(), Admin: r.admin, AdminToken: r.token, Config: p.gateway.Config}
	file.Stages = own
	if loops := p.record.Subject.Loops; loops > 0 {
		file.Loops = &loops
	}
	text, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	path := filepath.Join(r.dir, "gateway.yaml")
	o.Args = []string{"gatebench", "gateway", "--config", path}
	return os.WriteFile(path, text, 0o600)
}

func (p *Part) orderContestant(o *order, values scenario.Environment) (err error) {
	contestant, _ := external.Find(p.gateway.Model)
	build := filepath.Join(p.rig.scratch.dir, contestant.Name)
	if !p.rig.built[contestant.Name] {
		if err := errors.Join(os.RemoveAll(build), contestant.Build(p.ctx, build)); err != nil {
			return failure{reason: err.Error()}
		}
		p.rig.built[contestant.Name] = true
	}
	own, err := contestant.Values(p.routeAddresses())
	if err != nil {
		return err
	}
	maps.Copy(values, own)
	values["GATEWAY_BUILD"], o.Args = build, contestant.Command
	o.Path, err = programs.Find(contestant.Command[0])
	return err
}

func (p *Part) orderCommand(o *order, r *replica, values scenario.Environment) (err error) {
	if o.Path, err = p.gateway.Program(); err != nil {
		return failure{reason: err.Error()}
	}
	o.Args, o.Grace = p.gateway.Command, commandGrace
	if p.gateway.TLS {
		r.origin = "https://" + r.listen.String()
		values["GATEWAY_TLS_CERT"], values["GATEWAY_TLS_KEY"] = filepath.Join(r.dir, "cert.pem"), filepath.Join(r.dir, "key.pem")
		r.certificate, err = certificate.Write(certificate.ForServer(r.listen.Addr().AsSlice()), values["GATEWAY_TLS_CERT"], values["GATEWAY_TLS_KEY"])
	}
	return err
}

// fillIn puts the values into the order's arguments and the gateway's template, and returns its environment.
func (p *Part) fillIn(o *order, values scenario.Environment) (env []string, err error) {
	own := func(name string) (string, bool) {
		value, found := values[name]
		return value, found
	}
	for name, value := range p.gateway.Env {
		env = append(env, name+"="+config.Expand(config.Substitute(value, own)))
	}
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	arguments := make([]string, len(o.Args))
	for i, word := range o.Args {
		arguments[i] = config.Expand(config.Substitute(word, own))
	}
	if o.Args = arguments; p.gateway.TemplateText != "" {
		err = os.WriteFile(values["GATEWAY_CONFIG"], []byte(config.Substitute(p.gateway.TemplateText, own)), 0o600)
	}
	return env, err
}
