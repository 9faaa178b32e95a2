package stage

import (
	"bytes"
	"net/url"
	"strings"
)

// Path is a target's path, decoded. If its escapes are malformed, it is as it was sent.
func Path(target []byte) (path string, wellFormed bool) {
	raw, _, _ := bytes.Cut(target, []byte("?"))
	path = string(raw)
	if decoded, err := url.PathUnescape(path); err == nil {
		return decoded, true
	}
	return path, false
}

// Climbs reports whether a server could take a decoded path to have a . or .. segment.
func Climbs(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}
