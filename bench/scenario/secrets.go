package scenario

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"gatebench/internal/config"
)

const redacted = "[redacted]"

var (
	// secretName errs towards hiding: it matches the names of headers, parameters, flags and variables.
	secretName = regexp.MustCompile(`(?i)auth|cookie|credential|key|pass|secret|session|sig|token`)
	userInfo   = regexp.MustCompile(`://([^/\s]+)@`)
	parameter  = regexp.MustCompile(`([\w.-]+)=([^&\s]+)`)
)

// CheckVariables makes sure that text needs no variable which is not set. The rig itself sets those named GATEWAY_*.
func CheckVariables(text string) error {
	if strings.Contains(text, redacted) {
		return errors.New("a credential here was not stored; put a ${VARIABLE} in place of " + redacted)
	}
	for _, match := range config.Variable.FindAllStringSubmatch(text, -1) {
		if _, set := os.LookupEnv(match[1]); !set && !strings.HasPrefix(match[1], "GATEWAY_") {
			return config.Unset(match[1])
		}
	}
	return nil
}

// Secrets are the values that must not reach a run folder: all that came from the environment,
// and whatever is written in the scenario where credentials go.
type Secrets struct {
	Values map[string]bool
}

func (s *Secrets) add(value string) {
	const shortest = 4 // hiding less would mangle every message and protect nothing
	if s.Values == nil {
		s.Values = map[string]bool{}
	}
	if len(value) >= shortest {
		s.Values[value] = true
	}
}

func (s *Secrets) noteVariables(text string) {
	for _, match := range config.Variable.FindAllStringSubmatch(text, -1) {
		s.add(os.Getenv(match[1]))
	}
	redactEmbedded(config.Expand(text), func(credential string) {
		_, password, _ := strings.Cut(credential, ":")
		s.add(credential)
		s.add(password)
	})
}

func (s *Secrets) note(name, value string) error {
	if s.noteVariables(value); secretName.MatchString(name) {
		_, credential, _ := strings.Cut(config.Expand(value), " ") // after a scheme such as Bearer
		s.add(config.Expand(value))
		s.add(credential)
	}
	return CheckVariables(value)
}

// settingName is a name that secretName matches, or does not.
func settingName(secret bool) string {
	if secret {
		return "secret"
	}
	return ""
}

func (s *Secrets) noteSetting(value string, secret bool) error {
	return s.note(settingName(secret), value)
}

func redactSetting(value string, secret bool) string {
	return redact(settingName(secret && value != ""), value)
}

// standsIn reports whether a value is no credential itself: it names a variable, or is a range of made-up ones.
func standsIn(value string) bool {
	return config.Variable.MatchString(value) || config.Range.MatchString(value)
}

func (s *Secrets) noteURL(address string) error {
	if location, err := url.Parse(config.Expand(address)); err == nil && location.User != nil {
		password, _ := location.User.Password()
		s.add(password)
		s.add(BasicCredentials(location.User))
	}
	return s.note("", address)
}

// BasicCredentials encodes a URL's user and password for an Authorization header.
func BasicCredentials(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// Scrub hides the secrets in text that a gateway or a library wrote.
func (s Secrets) Scrub(text string) string {
	if text == "" {
		return ""
	}
	for _, value := range slices.SortedFunc(maps.Keys(s.Values), func(a, b string) int { return len(b) - len(a) }) {
		text = strings.ReplaceAll(strings.ReplaceAll(text, value, redacted), url.QueryEscape(value), redacted)
	}
	return text
}

// redactEmbedded hides credentials written inside a URL or a flag, and tells found of each.
func redactEmbedded(text string, found func(string)) string {
	hide := func(whole, value string) string {
		if standsIn(value) {
			return whole
		}
		found(value)
		at := strings.LastIndex(whole, value)
		return whole[:at] + redacted + whole[at+len(value):]
	}
	text = userInfo.ReplaceAllStringFunc(text, func(whole string) string { return hide(whole, userInfo.FindStringSubmatch(whole)[1]) })
	return parameter.ReplaceAllStringFunc(text, func(whole string) string {
		if name, value, _ := strings.Cut(whole, "="); secretName.MatchString(name) {
			return hide(whole, value)
		}
		return whole
	})
}

// redact gives a value in the form that may be stored. References to variables stay, so that it can be run again.
func redact(name, value string) string {
	if secretName.MatchString(name) && !standsIn(value) {
		return redacted
	}
	return redactEmbedded(value, func(string) {})
}

// holdsCredential looks through a value that would be stored whole.
func holdsCredential(name string, node *yaml.Node) bool {
	for i, inner := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			name = inner.Value
		} else if holdsCredential(name, inner) {
			return true
		}
	}
	if onlyAboutKeys.MatchString(name) {
		name = ""
	}
	return node.Kind == yaml.ScalarNode && redact(name, node.Value) != node.Value
}

var onlyAboutKeys = regexp.MustCompile(`(?i)keyless|tokenSkew|sendThrough|extractKey`)

func redactAll[M ~map[string]string](values M) M {
	values = maps.Clone(values)
	for name, value := range values {
		values[name] = redact(name, value)
	}
	return values
}

// Headers are header fields by name, as users write them.
type Headers map[string]string

func (h Headers) check(secrets *Secrets) error {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if err := config.First(secrets.note(name, h[name]), checkField(name, config.Expand(h[name]))); err != nil {
			return config.At(name, err)
		}
	}
	return nil
}

func checkField(name, value string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not a header name", name)
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("the value of %s holds a line break or another control character", name)
	}
	return nil
}

// Environment is variables by name.
type Environment map[string]string

func (e Environment) check(secrets *Secrets) error {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("%q is not a variable's name", name)
		}
		if err := secrets.note(name, e[name]); err != nil {
			return config.At(name, err)
		}
	}
	return nil
}
