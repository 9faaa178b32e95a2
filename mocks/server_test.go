package mocks_test

import (
	"io"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/internal/receipt"
	"gatebench/internal/testkit"
	"gatebench/mocks"
	"gatebench/mocks/mockstest"
)

func call(t testing.TB, url string) (status int, proof string) {
	request, err := http.NewRequest(http.MethodPost, url, nil)
	require.NoError(t, err)
	request.Header.Set(receipt.Header, "1")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode, response.Header.Get(receipt.Header)
}

func TestDeliveredDelayIsNeverShortAndIsReportedTruly(t *testing.T) {
	const asked = 200 * time.Microsecond
	urls, stop := mockstest.Start(t, mocks.Backend{Name: "a", Delay: mocks.Fixed(asked)})
	var longest time.Duration
	for range 100 {
		began := time.Now()
		_, proof := call(t, urls[0])
		held, valid := receipt.NewRoute([]string{"a"}, nil).Check([]byte(proof), 1)
		require.True(t, valid && held >= asked && held <= time.Since(began), proof)
		longest = max(longest, held)
	}
	stats := stop()[0]
	require.EqualValues(t, 100, stats.Calls)
	require.InDelta(t, longest, stats.Delivered.Max(), 1e3)
	require.InDelta(t, longest-asked, stats.Late.Max(), 1e3)
}

func TestFaultsFollowTheSeed(t *testing.T) {
	statuses := func() (all []int, faults int64) {
		urls, stop := mockstest.Start(t, mocks.Backend{Name: "a", Faults: mocks.Faults{Error: 0.25}})
		for range 400 {
			status, _ := call(t, urls[0])
			all = append(all, status)
		}
		return all, stop()[0].Faults
	}
	first, faults := statuses()
	second, _ := statuses()
	require.Equal(t, first, second)
	require.Contains(t, first, 500)
	require.InDelta(t, 100, faults, 30)
}

func TestH2loadIsServed(t *testing.T) {
	urls, _ := mockstest.Start(t, mocks.Backend{Name: "a", Delay: mocks.Fixed(time.Millisecond), Reply: 100_000})
	body := testkit.Write(t, t.TempDir(), "body", string(make([]byte, 100_000)))
	// The small windows make the mock wait on flow control.
	output, err := exec.Command(testkit.Need(t, "h2load"), "-n", "1000", "-c", "2", "-m", "50", "-w", "14", "-W", "16", "-d", body, urls[0]).CombinedOutput()
	require.NoError(t, err)
	require.Contains(t, string(output), "1000 succeeded, 0 failed")
	require.Contains(t, string(output), "h2c")
}

// BenchmarkLateness reports how much longer than asked a call is held on an otherwise idle loop.
func BenchmarkLateness(b *testing.B) {
	urls, stop := mockstest.Start(b, mocks.Backend{Name: "a", Delay: mocks.Fixed(2 * time.Millisecond)})
	for b.Loop() {
		call(b, urls[0])
	}
	late := stop()[0].Late
	b.ReportMetric(float64(late.Percentile(50).Microseconds()), "p50-late-µs")
	b.ReportMetric(float64(late.Percentile(99).Microseconds()), "p99-late-µs")
}
