package scenario

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	vegeta "github.com/tsenart/vegeta/v12/lib"
	"pgregory.net/rapid"

	"gatebench/internal/http1"
	"gatebench/internal/testkit"
)

func parse(text string) ([]Request, error) {
	return parseTargets([]byte(text), new(Secrets), func(name string) ([]byte, error) { return []byte("from " + name), nil })
}

func TestCommentBetweenTargetsInAWindowsFile(t *testing.T) {
	s := mustOpen(t, "gateways: [{url: 'http://a.test'}]\nload: {rates: 1, targets: sub/t.txt, expect: 201}",
		"sub/t.txt", "\ufeffGET http://elsewhere.test/a?b=c \r\n# only a comment\r\nPOST http://elsewhere.test\r\nhost: a.test\r\n# another\r\nX-A: b\r\n@body one.json",
		"sub/body one.json", "\ufeff{}\r\n")
	expect := Expect{Status: []int{201}}
	require.Equal(t, []Request{
		{Name: "GET /a", Weight: 1, Method: "GET", Path: "/a?b=c", Expect: expect},
		{Name: "POST /", Weight: 1, Method: "POST", Path: "/", Header: []byte("host: a.test\r\nX-A: b\r\n"), Body: []byte("\ufeff{}\r\n"), Expect: expect},
	}, s.Requests)
}

func TestNamesAndWeights(t *testing.T) {
	requests, err := parse("# name: list\n# weight: 9\nGET /a\n" + `{"method":"GET","url":"http://a/b","name":"one","weight":2}`)
	require.NoError(t, err)
	require.Equal(t, []Request{{Name: "list", Weight: 9, Method: "GET", Path: "/a"}, {Name: "one", Weight: 2, Method: "GET", Path: "/b"}}, requests)
}

func TestBadTargetsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"X-A: b": "line 1: expected a method", "GET /a\n\nhttp://a/b": "line 3: expected a method", "get /a": "not a method", "GET a.test/b": "expected a URL",
		"GET /a\n@x\n@y": "line 3: this target already has a body", "GET /a\nX A: b": "line 2", "# weight: many": "line 1: weight",
		`{"method":"GET","url":"/a","body":"not base64!"}`: "base64", "# nothing": "has no targets",
	} {
		_, err := parse(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestBothFormatsReadAsVegetaReadsThem(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		var asHTTP, asJSON bytes.Buffer
		for range rapid.IntRange(1, 5).Draw(t, "targets") {
			target := vegeta.Target{
				Method: rapid.SampledFrom([]string{"GET", "POST", "PURGE"}).Draw(t, "method"), URL: "http://a.test" + rapid.StringMatching(`/([a-z]|%2F|/){0,6}(\?a=b)?`).Draw(t, "path"),
				Header: http.Header{"X-A": rapid.SliceOfN(rapid.StringMatching(`[a-z:]{1,5}`), 1, 3).Draw(t, "values")},
			}
			fmt.Fprintf(&asHTTP, "%s %s\nX-A: %s\n\n", target.Method, target.URL, strings.Join(target.Header["X-A"], "\nX-A: "))
			target.Body = rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, "body")
			require.NoError(t, vegeta.NewJSONTargetEncoder(&asJSON).Encode(&target))
		}
		for text, targeter := range map[string]vegeta.Targeter{
			asHTTP.String(): vegeta.NewHTTPTargeter(strings.NewReader(asHTTP.String()), nil, nil),
			asJSON.String(): vegeta.NewJSONTargeter(strings.NewReader(asJSON.String()), nil, nil),
		} {
			want, err := vegeta.ReadAllTargets(targeter)
			require.NoError(t, err)
			got, err := parse(text)
			require.NoError(t, err)
			require.Len(t, got, len(want))
			for i, target := range want {
				header := "X-A: " + strings.Join(target.Header["X-A"], "\r\nX-A: ") + "\r\n"
				require.Equal(t, []string{target.Method, target.URL, header, string(target.Body)}, []string{got[i].Method, "http://a.test" + got[i].Path, string(got[i].Header), string(got[i].Body)})
			}
		}
	})
}

// FuzzTargets holds that whatever is accepted is safe to put on the wire.
func FuzzTargets(f *testing.F) {
	f.Add("# weight: 2\nPOST http://u:p@a/b?c=d\nX-A: b\n@file\n")
	f.Add(`{"method":"GET","url":"http://a/b","header":{"A":["b"]},"body":"YQ=="}`)
	f.Fuzz(func(t *testing.T, text string) {
		requests, _ := parse(text)
		for _, r := range requests {
			require.True(t, r.Path[0] == '/' && http1.ValidLine([]byte(r.Path), []byte("HTTP/1.1")), r.Path)
			require.Equal(t, bytes.Count(r.Header, []byte("\r\n")), bytes.Count(r.Header, []byte("\n")))
			require.NotContains(t, string(r.Header), "\r\n\r\n")
		}
	})
}
