package rig

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"gatebench/bench/record"
)

type scripted []*record.Trial

func (s *scripted) Attempt(context.Context, Trial) (next *record.Trial, err error) {
	next, *s = (*s)[0], (*s)[1:]
	return next, nil
}

func TestADisturbedTrialIsRerunOnce(t *testing.T) {
	for want, attempts := range map[[2]string]scripted{
		{"", ""}:          {{}},
		{"", "noise"}:     {{Disturbed: "noise"}, {}},
		{"more", "noise"}: {{Disturbed: "noise"}, {Disturbed: "more"}},
	} {
		got, err := Run(t.Context(), &attempts, Trial{})
		require.NoError(t, err)
		require.Equal(t, want, [2]string{got.Disturbed, got.Rerun})
		require.Empty(t, attempts)
	}
}
