package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"

	"gatebench/bench/scenario"
	"gatebench/gateways"
	"gatebench/gateways/egress"
	"gatebench/internal/config"
)

var schemas = map[string]func(title string) *jsonschema.Schema{
	"scenario": config.Schema[scenario.Scenario], "gateway": config.Schema[gateways.File], "egress": config.Schema[egress.File],
}

func schemaCommand() *cobra.Command {
	kinds := slices.Sorted(maps.Keys(schemas))
	return &cobra.Command{
		Use: "schema [scenario|gateway|egress]", Short: "Print a JSON Schema for scenario files, or another kind, for your editor",
		Example: "  gatebench schema > scenario.schema.json",
		Args:    cobra.MaximumNArgs(1), ValidArgs: kinds,
		RunE: func(c *cobra.Command, args []string) error {
			kind := cmp.Or(firstArg(args), "scenario")
			if schemas[kind] == nil {
				return config.Unknown("kind of file", kind, kinds)
			}
			out := json.NewEncoder(c.OutOrStdout())
			out.SetIndent("", " ")
			return asFailure(out.Encode(schemas[kind]("gatebench " + kind + " file")))
		},
	}
}
