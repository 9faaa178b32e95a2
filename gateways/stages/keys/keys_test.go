package keys

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/internal/testkit"
)

func TestNoSecondEverHoldsMoreThanItsLimit(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		var c counter
		var admitted []time.Time
		limit, now := rapid.IntRange(1, 20).Draw(t, "limit"), time.UnixMilli(1e12)
		for _, gap := range rapid.SliceOfN(rapid.IntRange(0, 150), 0, 300).Draw(t, "gaps") {
			now = now.Add(time.Duration(gap) * time.Millisecond)
			sinceOldest := time.Hour
			if len(admitted) >= limit {
				sinceOldest = now.Sub(admitted[len(admitted)-limit])
			}
			if result := c.take([windows]int{-1, -1, limit}, now); result.wait == 0 {
				require.GreaterOrEqual(t, sinceOldest, time.Second)
				admitted = append(admitted, now)
			} else {
				require.InDelta(t, time.Second, sinceOldest+result.wait, float64(time.Second/runsPerWindow))
			}
		}
		require.LessOrEqual(t, len(c[second].runs), runsPerWindow+1)
	})
}

func TestADaysQuotaReturnsAtLocalMidnight(t *testing.T) {
	var c counter
	evening, limits := time.Date(2030, 1, 1, 23, 0, 0, 0, time.FixedZone("", -5*3600)), [windows]int{1, -1, -1}
	require.Zero(t, c.take(limits, evening).wait)
	require.Equal(t, time.Hour, c.take(limits, evening).wait)
	require.Zero(t, c.take(limits, evening.Add(time.Hour)).wait)
}

func FuzzQueriesAreReadAsNetURLReadsThem(f *testing.F) {
	for _, seed := range []string{"", "a=1&key=k", "api%5Fkey=a+b&&key", "key=1&key=2&api_sig=s", "apiaxle_key=&x=%2f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		want, err := url.ParseQuery(query)
		if err != nil {
			return
		}
		var p parameters
		p.read([]byte("/p?" + query))
		for i, name := range parameterNames {
			if require.Len(t, want[name], p.times[i]); p.times[i] == 1 {
				require.Equal(t, want.Get(name), string(p.values[i]))
			}
			if i < formatParameter {
				want.Del(name)
			}
		}
		_, rest, _ := strings.Cut(string(appendForwarded(nil, []byte("/p?"+query), false, false)), "?")
		forwarded, _ := url.ParseQuery(rest)
		require.Equal(t, want, forwarded)
	})
}
