package receipt

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/internal/testkit"
)

func signed(id uint64, body string, names ...string) []byte {
	proof := fmt.Append(nil, id)
	for _, name := range names {
		proof = AppendDelay(NewSigner(name).Sign(proof, []byte(body)), time.Millisecond)
	}
	return proof
}

func TestOnlyTheWholeRouteInOrderIsProved(t *testing.T) {
	route := NewRoute([]string{"a", "b"}, []byte("body"))
	for name, proof := range map[string][]byte{
		"none": nil, "not passed on": signed(7, "body"), "a call skipped": signed(7, "body", "b"), "wrong order": signed(7, "body", "b", "a"),
		"a call repeated": signed(7, "body", "a", "b", "b"), "another body": signed(7, "bodx", "a", "b"), "another request": signed(70, "body", "a", "b"),
	} {
		_, valid := route.Check(proof, 7)
		require.False(t, valid, name)
	}
}

func TestAnyNamesAreProved(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		names, id, body := rapid.SliceOfN(rapid.String(), 1, 4).Draw(t, "names"), rapid.Uint64().Draw(t, "id"), rapid.String().Draw(t, "body")
		held, valid := NewRoute(names, []byte(body)).Check(signed(id, body, names...), id)
		require.True(t, valid)
		require.Equal(t, time.Duration(len(names))*time.Millisecond, held)
	})
}

func TestWorkChainsItsRounds(t *testing.T) {
	first := sha256.Sum256([]byte("body"))
	require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(append(first[:], "body"...))), string(AppendWork(nil, []byte("body"), 2)))
}

func FuzzCheck(f *testing.F) {
	f.Add(signed(7, "body", "a", "b"))
	route := NewRoute([]string{"a", "b"}, []byte("body"))
	f.Fuzz(func(t *testing.T, proof []byte) {
		if held, valid := route.Check(proof, 7); valid {
			require.Regexp(t, fmt.Sprintf(`^7%s\d+%s\d+$`, route[0], route[1]), string(proof))
			require.GreaterOrEqual(t, held, time.Duration(0))
		}
	})
}
