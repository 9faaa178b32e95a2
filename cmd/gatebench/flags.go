package main

import (
	"encoding/json"
	"strings"

	"github.com/spf13/pflag"

	"gatebench/internal/config"
)

// fromFlags puts the flags that were given over a document, as the keys of the same names, and decodes it.
func fromFlags[T any](document *config.Document, flags *pflag.FlagSet, keys map[string]string, settings []string, into *T) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		key, isKey := keys[flag.Name]
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = asYAML(list.GetSlice())
		} else if !strings.HasPrefix(value, "{") || flag.Name == "admin-token" {
			value = asYAML(value)
		}
		if isKey {
			err = config.First(err, document.Set("--"+flag.Name, key, value))
		}
	})
	parsed, parseErr := parseSettings(settings)
	for _, s := range parsed {
		err = config.First(err, document.Set(s.Flag, s.Key, s.Value))
	}
	return config.First(err, parseErr, config.Decode(document, into))
}

func asYAML[T string | []string](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func commandLine() *config.Document {
	document, _ := config.Parse("the command line", nil)
	return document
}
