package rig

import (
	"cmp"
	"context"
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
)

// commandGrace is long enough for docker run to pass SIGTERM on. Our own gateways have nothing to save.
const commandGrace = 5 * time.Second

func (a *attempt) startReplica(ctx context.Context, r *replica, cpus []int) error {
	addresses, err := freeAddresses(2)
	if err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp(a.rig.scratch, "gateway-"); err != nil {
		return err
	}
	if err := os.Chmod(r.dir, 0o711); err != nil {
		return err
	}
	r.listen, r.origin = addresses[0], "http://"+addresses[0].String()
	values := a.gatewayValues(r, len(cpus))
	o := order{CPUs: cpus, Dir: a.gateway.Dir}
	switch a.gateway.Kind {
	case scenario.BuiltIn:
		r.admin = addresses[1].String()
		err = a.orderBuiltIn(&o, r)
	case scenario.Contestant:
		err = a.orderContestant(ctx, &o, values)
	default:
		err = a.orderCommand(&o, r, values)
	}
	if err != nil {
		return err
	}
	env, err := a.fillIn(&o, values)
	if err != nil {
		return err
	}
	if r.process, err = launch(o, env, nil, nil); err != nil {
		return failure{reason: "it could not be started: " + err.Error()}
	}
	return nil
}

func (a *attempt) route() []string { return a.backends[:len(a.Scenario.Route(a.gateway))] }

func (a *attempt) routeAddresses() (addresses []string) {
	for _, backend := range a.route() {
		addresses = append(addresses, strings.TrimPrefix(backend, "http://"))
	}
	return addresses
}

// gatewayValues are what a gateway is told, in its environment, its arguments and its template.
func (a *attempt) gatewayValues(r *replica, cpus int) scenario.Environment {
	g := a.gateway
	values := scenario.Environment{
		"GATEWAY_LISTEN": r.listen.String(), "GATEWAY_PORT": strconv.Itoa(int(r.listen.Port())),
		"GATEWAY_BACKENDS": strings.Join(a.route(), ","), "GATEWAY_CPUS": strconv.Itoa(cpus),
		"GATEWAY_FLOW": g.Flow, "GATEWAY_WORK": strconv.Itoa(*g.Work), "GATEWAY_DIR": r.dir,
	}
	for i, address := range a.routeAddresses() {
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

func (a *attempt) orderBuiltIn(o *order, r *replica) error {
	file := gateways.File{Listen: r.listen.String(), Backends: a.route(), Config: a.gateway.Config}
	if loops := a.record.Subject.Loops; loops > 0 {
		file.Loops = &loops
	}
	text, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	path := filepath.Join(r.dir, "gateway.yaml")
	o.Args = []string{"gatebench", "gateway", "--config", path, "--admin", r.admin}
	return os.WriteFile(path, text, 0o600)
}

func (a *attempt) orderContestant(ctx context.Context, o *order, values scenario.Environment) (err error) {
	contestant, _ := external.Find(a.gateway.Model)
	build := filepath.Join(a.rig.scratch, contestant.Name)
	if !a.rig.built[contestant.Name] {
		if err := errors.Join(os.RemoveAll(build), contestant.Build(ctx, build)); err != nil {
			return failure{reason: err.Error()}
		}
		a.rig.built[contestant.Name] = true
	}
	own, err := contestant.Values(a.routeAddresses())
	if err != nil {
		return err
	}
	maps.Copy(values, own)
	values["GATEWAY_BUILD"], o.Args = build, contestant.Command
	o.Path, err = external.LookPath(contestant.Command[0])
	return err
}

func (a *attempt) orderCommand(o *order, r *replica, values scenario.Environment) (err error) {
	if o.Path, err = a.gateway.Program(); err != nil {
		return failure{reason: err.Error()}
	}
	o.Args, o.Grace = a.gateway.Command, commandGrace
	if a.gateway.TLS {
		r.origin = "https://" + r.listen.String()
		values["GATEWAY_TLS_CERT"], values["GATEWAY_TLS_KEY"] = filepath.Join(r.dir, "cert.pem"), filepath.Join(r.dir, "key.pem")
		certificate, err := writeCertificate(values["GATEWAY_TLS_CERT"], values["GATEWAY_TLS_KEY"])
		a.gateway.Authorities = append(a.gateway.Authorities, certificate...)
		return err
	}
	return nil
}

// fillIn puts the values into the order's arguments and the gateway's template, and returns its environment.
func (a *attempt) fillIn(o *order, values scenario.Environment) (env []string, err error) {
	own := func(name string) (string, bool) {
		value, found := values[name]
		return value, found
	}
	for name, value := range a.gateway.Env {
		env = append(env, name+"="+scenario.Expand(scenario.Substitute(value, own)))
	}
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	arguments := make([]string, len(o.Args))
	for i, word := range o.Args {
		arguments[i] = scenario.Expand(scenario.Substitute(word, own))
	}
	if o.Args = arguments; a.gateway.TemplateText != "" {
		err = os.WriteFile(values["GATEWAY_CONFIG"], []byte(scenario.Substitute(a.gateway.TemplateText, own)), 0o600)
	}
	return env, err
}
