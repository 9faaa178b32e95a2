package keys

import (
	"bytes"
	"net/url"
	"slices"
)

// The parameters that the stage reads. Keys and signatures are in order of precedence.
var parameterNames = [...]string{"apiaxle_key", "api_key", "key", "apiaxle_sig", "api_sig", "format"}

const (
	firstSignature  = 3
	formatParameter = 5
)

// parameters are those of one request.
type parameters struct {
	values [len(parameterNames)][]byte
	times  [len(parameterNames)]int
}

func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '%') >= 0 || bytes.IndexByte(text, '+') >= 0 {
		if plain, err := url.QueryUnescape(string(text)); err == nil {
			return []byte(plain)
		}
	}
	return text
}

// identify gives a pair's place in parameterNames, or -1, and its value.
func identify(pair []byte) (int, []byte) {
	name, value, _ := bytes.Cut(pair, []byte("="))
	name = unescape(name)
	return slices.IndexFunc(parameterNames[:], func(known string) bool { return known == string(name) }), value
}

func (p *parameters) read(target []byte) {
	_, query, _ := bytes.Cut(target, []byte("?"))
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		if i, value := identify(pair); i >= 0 {
			if p.times[i]++; len(value) > 0 {
				p.values[i] = unescape(value)
			}
		}
	}
}

func (p *parameters) first(from, until int) (value []byte, repeated bool) {
	for i := from; i < until; i++ {
		if len(p.values[i]) > 0 {
			return p.values[i], p.times[i] > 1
		}
	}
	return nil, false
}

func (p *parameters) key() ([]byte, bool) { return p.first(0, firstSignature) }

func (p *parameters) signature() []byte {
	value, _ := p.first(firstSignature, formatParameter)
	return value
}

// appendForwarded writes a target without the credentials that the API is not to see. The rest stays byte for byte.
func appendForwarded(out, target []byte, withKey, withSignature bool) []byte {
	path, query, hasQuery := bytes.Cut(target, []byte("?"))
	out = append(out, path...)
	separator := byte('?')
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		i, _ := identify(pair)
		isKey, isSignature := i >= 0 && i < firstSignature, i >= firstSignature && i < formatParameter
		if hasQuery && (!isKey || withKey) && (!isSignature || withSignature) {
			out, separator = append(append(out, separator), pair...), '&'
		}
	}
	return out
}
