package keys

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/hex"
	"net/http"
	"regexp"
	"strconv"

	"gatebench/gateways/stages/stage"
)

// dispatcher finds the API that a request is for.
type dispatcher struct {
	byHost *regexp.Regexp // nil for the standard `^(.+?)\.api\.`
	byPath []pathRoute
}

type pathRoute struct {
	pattern *regexp.Regexp
	api     []byte
}

func (d dispatcher) apiName(host, target []byte) []byte {
	if d.byHost != nil {
		if match := d.byHost.FindSubmatch(host); match != nil && len(match[1]) > 0 {
			return match[1]
		}
	} else if end := bytes.Index(host, []byte(".api.")); end > 0 {
		return host[:end]
	}
	for _, route := range d.byPath {
		if route.pattern.Match(target) {
			return route.api
		}
	}
	return nil
}

func keyError(format string, args ...any) *problem {
	return refusal(http.StatusForbidden, "KeyError", format, args...)
}

// examine makes the checks in their order, on what the store knows without waiting, and fills in the claim.
func (r *request) examine(known store, target []byte) *problem {
	name, repeated := r.parameters.key()
	r.claim = claim{apiName: r.apiName, api: known.api(r.apiName), limits: unlimited}
	if name == nil && r.api != nil && r.api.extractKey != nil {
		if match := r.api.extractKey.FindSubmatch(target); match != nil {
			name = match[1]
		}
	}
	r.keyName = name
	r.key, r.linked = known.key(name, r.api)
	switch a := r.api; {
	case a == nil:
		return refusal(http.StatusNotFound, "ApiUnknown", "'%s' is not known to us.", r.apiName)
	case *a.Disabled:
		return refusal(http.StatusBadRequest, "ApiDisabled", "This API has been disabled.")
	case repeated:
		return refusal(http.StatusBadRequest, "Error", "Api key is malformed.")
	case a.DefaultPath != "" && climbs(target):
		return refusal(http.StatusBadRequest, "Error", "The path leads out of this API.")
	case len(name) > 0:
		return r.examineKey()
	case !*a.AllowKeylessUse:
		return keyError("No api_key specified.")
	}
	r.caller, r.limits = r.address.String(), [windows]int{*r.api.KeylessQPD, *r.api.KeylessQPM, *r.api.KeylessQPS}
	return nil
}

func climbs(target []byte) bool {
	path, _ := stage.Path(target)
	return stage.Climbs(path)
}

func (r *request) examineKey() *problem {
	switch k, signature := r.key, r.parameters.signature(); {
	case k == nil:
		return keyError("'%s' is not a valid key.", r.keyName)
	case *k.Disabled:
		return refusal(http.StatusUnauthorized, "KeyDisabled", "This API key has been disabled.")
	case k.SharedSecret != "" && signature == nil:
		return keyError("A signature is required for this API.")
	case k.SharedSecret != "" && !k.signed(signature, r.arrived.Unix(), int64(*r.api.Skew)):
		return keyError("Invalid signature (got %s).", signature)
	case !r.linked && (k.AllAPIs == nil || !*k.AllAPIs):
		return keyError("'%s' is not a valid key for '%s'", k.name, r.api.name)
	}
	limits := r.key.limits[r.api.name].over(r.key.Limits).over(r.api.Limits)
	r.limits = [windows]int{*limits.QPD, *limits.QPM, *limits.QPS}
	return nil
}

// signed tries this second first, and then those on either side.
func (k *key) signed(signature []byte, now, skew int64) bool {
	mac := hmac.New(sha1.New, []byte(k.SharedSecret))
	var text, sum, expected []byte
	for step := range 2*skew + 1 {
		distance := (step + 1) / 2
		if step%2 == 1 {
			distance = -distance
		}
		text = append(strconv.AppendInt(text[:0], now+distance, 10), k.name...)
		mac.Reset()
		mac.Write(text)
		sum = mac.Sum(sum[:0])
		if expected = hex.AppendEncode(expected[:0], sum); hmac.Equal(expected, signature) {
			return true
		}
	}
	return false
}
