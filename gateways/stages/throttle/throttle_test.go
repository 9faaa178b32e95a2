package throttle

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/gateways/flow"
	"gatebench/internal/config"
	"gatebench/internal/testkit"
)

func TestZonesMatchInOrder(t *testing.T) {
	table := NewTable(Config{Zones: []Zone{
		{Host: "*.shop.test", Path: "/admin/*/orders", LimitBy: "path"}, {Host: "*.shop.test"}, {Host: "A.test", Shared: true}, {Host: "b.test:8443"}, {Host: "api.*"}, {Host: "[::1]"},
	}})
	for call, want := range map[[3]string]string{
		{"x.shop.test", "80", "/admin/7/orders/1"}: "0 7", {"y.shop.test", "80", "//admin/./7/orders"}: "0 7", {"X.shop.test.", "443", "/admin/7/8/orders"}: "1 x.shop.test",
		{"a.test", "1", "/"}: "2 ", {"b.test", "8443", "/"}: "3 b.test", {"api.c.test", "80", "/"}: "4 api.c.test", {"::1", "80", ""}: "5 ::1",
		{"shop.test", "80", "/"}: "-1 ", {"x.y.shop.test", "80", "/"}: "-1 ", {"a.test.other.test", "80", "/"}: "-1 ", {"axtest", "80", "/"}: "-1 ", {"b.test", "443", "/"}: "-1 ",
	} {
		z, name := table.match(call[0], call[1], call[2])
		require.Equal(t, want, fmt.Sprint(slices.Index(table, z), " ", name), call)
	}
}

func FuzzAPatternMatchesItself(f *testing.F) {
	f.Add("a.test", "/a(b/*")
	f.Add("[", "*")
	f.Fuzz(func(t *testing.T, host, path string) {
		c := Config{Zones: []Zone{{Host: host, Path: path, Control: pass}}}
		if c.Resolve("") != nil {
			return
		}
		name, port := splitPort(host)
		if z, _ := NewTable(c).match(name, port, path); utf8.ValidString(host+path) && plainPath(path) == path {
			require.NotNil(t, z)
		}
	})
}

// simulate has calls arrive after gaps, on a clock of its own, and gives the time at which each left.
func simulate(t require.TestingT, z Zone, gaps []time.Duration) []time.Duration {
	z.Host, z.Control, z.MaxWait = "*", perSecond, new(config.Duration(time.Hour))
	table, start := NewTable(Config{Zones: []Zone{z}}), time.Unix(1, 0)
	turns, next, left, now := make([]Turn, len(gaps)), make([]time.Time, len(gaps)), make([]time.Duration, len(gaps)), start
	for i, gap := range gaps {
		now = now.Add(gap)
		next[i] = now
	}
	for {
		i := -1
		for j, at := range next {
			if !at.IsZero() && (i < 0 || at.Before(next[i])) {
				i = j
			}
		}
		if i < 0 {
			return left
		}
		var refusal *flow.Refusal
		if now = next[i]; turns[i].zone == nil {
			next[i], refusal = turns[i].Join(table, "a", "80", "/", func() { next[i] = now }, now)
		} else {
			next[i], refusal = turns[i].Wait(false, now)
		}
		require.Nil(t, refusal)
		left[i] = now.Sub(start)
	}
}

func TestEachCallLeavesInOrderAndAsSoonAsItsWindowAllows(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		rate := rapid.IntRange(1, 5).Draw(t, "rate")
		gaps := rapid.SliceOfN(rapid.SampledFrom([]time.Duration{0, time.Millisecond, 300 * time.Millisecond, 5 * time.Second}), 1, 30).Draw(t, "gaps")
		left, arrived := simulate(t, Zone{Rate: rate}, gaps), time.Duration(0)
		for i, gap := range gaps {
			arrived += gap
			want := arrived
			if i >= rate {
				want = max(want, left[i-rate]+time.Second)
			}
			require.Equal(t, want, left[i])
		}
	})
}

func TestCuttlesLoadTestEndsAt79SecondsAndABurstSooner(t *testing.T) {
	require.Equal(t, 79*time.Second, simulate(t, Zone{Rate: 2}, make([]time.Duration, 160))[159])
	left := simulate(t, Zone{Rate: 2, Burst: 40}, make([]time.Duration, 160))
	require.Equal(t, []time.Duration{0, time.Second / 2, time.Minute}, []time.Duration{left[39], left[40], left[159]})
}

func TestRetryAfterIsObeyedAndIdleLimitersAreDropped(t *testing.T) {
	table, now := NewTable(Config{Zones: []Zone{{Host: "*", Control: perSecond, Rate: 10}}}), time.Unix(1000, 0)
	var turn Turn
	for i := range 100 {
		_, _ = turn.Join(table, fmt.Sprint("host", i), "80", "/", nil, now)
	}
	turn.Report(429, now.Add(5*time.Second).UTC().Format(http.TimeFormat), now)
	until, refusal := turn.Join(table, "host99", "443", "/", nil, now.Add(4900*time.Millisecond))
	require.Nil(t, refusal)
	require.Equal(t, 5*time.Second, until.Sub(now))
	require.Len(t, table[0].limiters, 1)
}
