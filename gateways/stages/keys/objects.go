package keys

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"gatebench/gateways/flow"
	"gatebench/internal/config"
	"gatebench/internal/message"
)

// Limits are calls a day, a minute and a second. Below 0 is unlimited, and nil is inherited.
type Limits struct {
	QPD *int `json:"qpd,omitempty" yaml:"qpd,omitempty"`
	QPM *int `json:"qpm,omitempty" yaml:"qpm,omitempty"`
	QPS *int `json:"qps,omitempty" yaml:"qps,omitempty"`
}

func (l Limits) over(base Limits) Limits {
	return Limits{cmp.Or(l.QPD, base.QPD), cmp.Or(l.QPM, base.QPM), cmp.Or(l.QPS, base.QPS)}
}

// APIFields are an API as the admin routes take and give it.
type APIFields struct {
	EndPoint        string   `json:"endPoint,omitempty" yaml:"endPoint,omitempty"`
	Protocol        string   `json:"protocol,omitempty" yaml:"protocol,omitempty"`
	EndPointTimeout *float64 `json:"endPointTimeout,omitempty" yaml:"endPointTimeout,omitempty"`
	StrictSSL       *bool    `json:"strictSSL,omitempty" yaml:"strictSSL,omitempty"`
	APIFormat       string   `json:"apiFormat,omitempty" yaml:"apiFormat,omitempty"`

	Disabled          *bool `json:"disabled,omitempty" yaml:"disabled,omitempty"`
	CORSEnabled       *bool `json:"corsEnabled,omitempty" yaml:"corsEnabled,omitempty"`
	AllowKeylessUse   *bool `json:"allowKeylessUse,omitempty" yaml:"allowKeylessUse,omitempty"`
	SendThroughAPIKey *bool `json:"sendThroughApiKey,omitempty" yaml:"sendThroughApiKey,omitempty"`
	SendThroughAPISig *bool `json:"sendThroughApiSig,omitempty" yaml:"sendThroughApiSig,omitempty"`
	HasCapturePaths   *bool `json:"hasCapturePaths,omitempty" yaml:"hasCapturePaths,omitempty"`

	Limits     `yaml:",inline"`
	KeylessQPD *int `json:"keylessQpd,omitempty" yaml:"keylessQpd,omitempty"`
	KeylessQPM *int `json:"keylessQpm,omitempty" yaml:"keylessQpm,omitempty"`
	KeylessQPS *int `json:"keylessQps,omitempty" yaml:"keylessQps,omitempty"`
	Skew       *int `json:"tokenSkewProtectionCount,omitempty" yaml:"tokenSkewProtectionCount,omitempty"`

	DefaultPath       string `json:"defaultPath,omitempty" yaml:"defaultPath,omitempty"`
	ExtractKeyRegex   string `json:"extractKeyRegex,omitempty" yaml:"extractKeyRegex,omitempty"`
	ErrorMessage      string `json:"errorMessage,omitempty" yaml:"errorMessage,omitempty"`
	AdditionalHeaders string `json:"additionalHeaders,omitempty" yaml:"additionalHeaders,omitempty"`

	Dates `yaml:"-"`
}

// KeyFields are a key as the admin routes take and give it.
type KeyFields struct {
	Disabled     *bool `json:"disabled,omitempty" yaml:"disabled,omitempty"`
	Limits       `yaml:",inline"`
	SharedSecret string `json:"sharedSecret,omitempty" yaml:"sharedSecret,omitempty"`
	AllAPIs      *bool  `json:"allApis,omitempty" yaml:"allApis,omitempty"`
	// ForAPIs are linked, and not stored.
	ForAPIs []string `json:"forApis,omitempty" yaml:"forApis,omitempty,flow"`
	// APILimits is JSON: Limits by API name.
	APILimits string `json:"apiLimits,omitempty" yaml:"apiLimits,omitempty"`

	Dates `yaml:"-"`
}

// Dates are in epoch milliseconds. They are all that a key ring has.
type Dates struct {
	CreatedAt int64 `json:"createdAt,omitempty"`
	UpdatedAt int64 `json:"updatedAt,omitempty"`
}

// api is checked, and has every default filled in.
type api struct {
	APIFields
	name       string
	extractKey *regexp.Regexp
	headers    message.Header
	backend    atomic.Pointer[flow.Backend] // made at the first call
	// digest tells Redis which version of the API a decision rests on.
	digest string
}

func newAPI(name string, f APIFields) (a *api, err error) {
	const longestTimeout, widestSkew = 3600, 600
	no := new(false)
	f.Protocol, f.APIFormat = cmp.Or(f.Protocol, "http"), cmp.Or(f.APIFormat, "json")
	f.EndPointTimeout, f.StrictSSL, f.Skew = cmp.Or(f.EndPointTimeout, new(2.0)), cmp.Or(f.StrictSSL, new(true)), cmp.Or(f.Skew, new(3))
	for _, flag := range []**bool{&f.Disabled, &f.CORSEnabled, &f.AllowKeylessUse, &f.SendThroughAPIKey, &f.SendThroughAPISig, &f.HasCapturePaths} {
		*flag = cmp.Or(*flag, no)
	}
	f.Limits = f.over(Limits{new(172800), new(-1), new(2)})
	f.KeylessQPD, f.KeylessQPM, f.KeylessQPS = cmp.Or(f.KeylessQPD, new(172800)), cmp.Or(f.KeylessQPM, new(120)), cmp.Or(f.KeylessQPS, new(2))
	a = &api{APIFields: f, name: name}
	if f.ExtractKeyRegex != "" {
		if a.extractKey, err = withGroup(f.ExtractKeyRegex); err != nil {
			return nil, config.At("extractKeyRegex", err)
		}
	}
	a.headers, err = parseHeaders(f.AdditionalHeaders)
	return a, config.First(
		checkName(name),
		config.OneOf("protocol", f.Protocol, "http", "https"),
		config.OneOf("apiFormat", f.APIFormat, "json", "xml"),
		a.checkAddress(),
		config.Between("endPointTimeout", *f.EndPointTimeout, 0.001, longestTimeout),
		config.Between("tokenSkewProtectionCount", *f.Skew, 0, widestSkew),
		config.At("additionalHeaders", err),
	)
}

func (a *api) url() string {
	return a.Protocol + "://" + a.EndPoint + "/" + strings.TrimPrefix(a.DefaultPath, "/")
}

func (a *api) checkAddress() error {
	if a.EndPoint == "" {
		return config.Errorf("endPoint", "is required")
	}
	if location, _, err := config.ParseURL("http://" + a.EndPoint); err != nil || location.Host != a.EndPoint {
		return config.Errorf("endPoint", "expected a host, or host:port, with no scheme or path")
	}
	if _, _, err := config.ParseURL(a.url()); err != nil || strings.ContainsAny(a.DefaultPath, "?#") {
		return config.Errorf("defaultPath", "expected a path such as /v2")
	}
	return nil
}

func parseHeaders(text string) (header message.Header, err error) {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' }) {
		name, encoded, _ := strings.Cut(pair, "=")
		value, err := url.PathUnescape(encoded)
		switch {
		case err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, errors.New("expected Name=value&Name=value, with URL-encoded values that hold no line break")
		case message.IsHopByHop([]byte(name)):
			return nil, fmt.Errorf("the gateway writes %s itself", name)
		}
		header = message.Add(header, name, value)
	}
	return header, nil
}

// key is checked, and has every default filled in.
type key struct {
	KeyFields
	name   string
	limits map[string]Limits // by API
	digest string
}

func newKey(name string, f KeyFields) (*key, error) {
	f.Disabled = cmp.Or(f.Disabled, new(false))
	k := &key{KeyFields: f, name: name}
	if f.APILimits != "" {
		decoder := json.NewDecoder(strings.NewReader(f.APILimits))
		if decoder.DisallowUnknownFields(); decoder.Decode(&k.limits) != nil || decoder.More() {
			return nil, config.Errorf("apiLimits", `expected a string of JSON, such as "{\"myapi\": {\"qps\": 10}}"`)
		}
	}
	return k, checkName(name)
}

const longestName = 256

func checkName(name string) error {
	if name == "" || len(name) > longestName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a name has to be one line of 1 to %d bytes", longestName)
	}
	return nil
}

// load reads an object that a store holds.
func load[F, T any](name string, text []byte, build func(string, F) (*T, error)) (*T, error) {
	var fields F
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	return build(name, fields)
}
