package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gatebench/bench/scenario"
	"gatebench/scenarios"
)

// studyFlags are the flags that change a scenario.
type studyFlags struct {
	settings, gateways []string
	url, rate          string
	quick              bool
}

func (f *studyFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.settings, "set", nil, "change a scenario key, as `KEY=VALUE` (repeatable)")
	flags.StringSliceVar(&f.gateways, "gateways", nil, "run only these `gateways`: the scenario's, or any that list shows")
	flags.StringVar(&f.url, "url", "", "benchmark the gateway that already serves this `URL`, in place of the scenario's")
	flags.StringVar(&f.rate, "rate", "", "requests a second, in place of the scenario's load; `N`, or N,N,...")
	flags.BoolVar(&f.quick, "quick", false, "one short round, with no claims of significance")
	_ = command.RegisterFlagCompletionFunc("gateways", cobra.FixedCompletions(scenario.ModelNames(), cobra.ShellCompDirectiveNoFileComp))
}

func parseSettings(texts []string) (settings []scenario.Setting, err error) {
	for _, text := range texts {
		key, value, found := strings.Cut(text, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, fmt.Errorf("--set %s: expected KEY=VALUE, as in --set load.duration=5s", text)
		}
		settings = append(settings, scenario.Setting{Flag: "--set " + key, Key: key, Value: value})
	}
	return settings, nil
}

func (f *studyFlags) open(source string) (*scenario.Study, error) {
	options := scenario.Options{Quick: f.quick}
	for _, name := range f.gateways {
		options.Gateways = append(options.Gateways, strings.TrimSpace(name))
	}
	switch {
	case f.url == "":
		source = cmp.Or(source, scenarios.Default)
	case source == "" && f.rate == "" && f.settings == nil:
		return nil, errors.New("--url needs a load, as in --rate 500")
	default:
		options.Settings = []scenario.Setting{{Flag: "--url", Key: "gateways", Value: "[{url: " + asYAML(f.url) + "}]"}}
	}
	if f.rate != "" {
		for _, s := range [][2]string{{"rates", "[" + f.rate + "]"}, {"curve", "[]"}, {"users", "[]"}, {"search", "false"}} {
			options.Settings = append(options.Settings, scenario.Setting{Flag: "--rate", Key: "load." + s[0], Value: s[1]})
		}
	}
	settings, err := parseSettings(f.settings)
	if err != nil {
		return nil, err
	}
	options.Settings = append(options.Settings, settings...)
	return scenario.Open(source, options)
}
