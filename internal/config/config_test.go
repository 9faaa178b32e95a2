package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/internal/testkit"
)

type item struct {
	Name string   `yaml:"name"`
	Wait Duration `yaml:"wait"`
}

func (item) ShorthandKey() string { return "name" }

type sample struct {
	Count int    `yaml:"count"`
	Size  Size   `yaml:"size"`
	Share Share  `yaml:"share"`
	Items []item `yaml:"items"`
}

func decode(text string) (s sample, err error) {
	document, err := Parse("f", []byte(text))
	if err == nil {
		err = Decode(document, &s)
	}
	return s, err
}

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"count: 1\nsise: 2":                 `f line 2: unknown key "sise"; did you mean "size"?`,
		"items:\n- a\n- {name: b, wait: 5}": "f line 3: items.1.wait: 5 needs a unit",
		"items: [{wait: -1s}]":              "between 0 and 24h",
		"count: 1.5":                        "not a whole number",
		"count: 0500":                       "leading zero",
		"count: 1\ncount: 2":                `line 2: key "count" appears twice`,
		"size: 1,5KB":                       "not a size",
		"share: 0.01":                       "not a percentage",
		"count: [1]":                        "expected a single value",
		"items: [a, null]":                  "empty entry",
		"count: 1\n---\ncount: 2":           "second YAML document",
		"count: 1\n\tsize: 2":               "line 2",
		"items: &a [*a]":                    "nested too deeply",
	} {
		_, err := decode(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestFormsThatPeopleWrite(t *testing.T) {
	got, err := decode("count: \"7\"\nsize: 1.5 kb\nshare: 5 %\nitems:\n- &a {name: 1, wait: 20 ms}\n- {<<: *a, name: b}\n- c\n---\n")
	require.NoError(t, err)
	wait := Duration(20 * time.Millisecond)
	require.Equal(t, sample{7, 1500, 0.05, []item{{"1", wait}, {"b", wait}, {"c", 0}}}, got)
}

func TestSetFindsItemsByNameAndBlamesTheFlag(t *testing.T) {
	document, err := Parse("f", []byte("items: [a, b]"))
	require.NoError(t, err)
	var s sample
	require.NoError(t, Decode(document, &s))
	require.NoError(t, First(document.Set("x", "items.*.wait", "1s"), document.Set("x", "items.b.wait", "2s"), Decode(document, &s)))
	require.Equal(t, []item{{"a", Duration(time.Second)}, {"b", Duration(2 * time.Second)}}, s.Items)
	require.ErrorContains(t, document.Set("--set x", "items.bb.wait", "1s"), `--set x: unknown entry "bb"; did you mean "b"?`)
	require.NoError(t, document.Set("--set y", "count", "many"))
	require.ErrorContains(t, Decode(document, &s), "--set y: count:")
}

func TestByteOrderMarksAndLimits(t *testing.T) {
	for _, saved := range []string{"é\r\n", "\ufeffé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00"} {
		text, err := ReadText(testkit.Write(t, t.TempDir(), "f", saved), 100)
		require.NoError(t, err)
		require.Equal(t, "é\r\n", string(text))
	}
	_, err := ReadText(testkit.Write(t, t.TempDir(), "f", strings.Repeat("a", 101)), 100)
	require.ErrorContains(t, err, "larger than the limit of 100 B")
}

func TestUnitsReadBackAsWritten(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		wait, size, share := Duration(rapid.Int64Range(0, int64(maxDuration)).Draw(t, "wait")), rapid.IntRange(0, maxSize).Draw(t, "size"), Share(rapid.IntRange(0, 1e6).Draw(t, "share"))/1e6
		got, err := decode(fmt.Sprintf("{size: %dB, share: %v, items: [{wait: %v}]}", size, share, wait))
		require.NoError(t, err)
		require.Equal(t, []any{wait, Size(size)}, []any{got.Items[0].Wait, got.Size})
		require.InDelta(t, float64(share), float64(got.Share), 1e-12)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add("count: 1\nsize: 2KiB\nshare: 1%\nitems: [a, &x {name: b, wait: 1s}, {<<: *x}]")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := decode(text)
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "f"), err)
		} else {
			require.True(t, got.Share >= 0 && got.Share <= 1 && got.Size >= 0 && got.Size <= maxSize, got)
		}
	})
}
