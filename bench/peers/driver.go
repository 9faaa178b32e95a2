package main

import (
	"bufio"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
	"golang.org/x/perf/benchmath"

	"gatebench/bench/analysis"
)

const (
	driverRate = 20_000
	attackFor  = 3 * time.Second
)

// driver takes turns between the native driver and vegeta's command, each alone on CPU 1 with a mock on CPU 0.
func driver(s *session) []row {
	const rounds = 6
	const onCPUs = `cpus={gateway: "0", rig: "1"}`
	program := strings.TrimSpace(string(must(exec.Command("go", "tool", "-n", "vegeta").Output())))
	var native, lags, command []float64
	for range rounds {
		p := s.run("driver", "--set", onCPUs, "--rate", fmt.Sprint(driverRate))["mock"]
		native, lags = append(native, median(p, analysis.DriverPerRequest)), append(lags, 1e3*median(p, analysis.SendLag))
		command = append(command, vegetaCommand(program, s.out))
	}
	flat := s.run("driver", "--set", onCPUs, "--rate", "100000", "--set", "load.duration=5s", "--set", "rounds=3")["mock"]
	return []row{
		ratioRow("Native driver against the vegeta command, 20,000/s", "µs", middle(native), middle(command), 0.5),
		{"Native driver's median send lag, 20,000/s", fmt.Sprintf("**%.0f µs**", middle(lags)), "< 100 µs", middle(lags) < 100},
		{
			"Native driver on one core, 100,000/s",
			fmt.Sprintf("**%.0f/s**, %d of %d ok, %.1f µs each; %s", median(flat, analysis.Goodput), flat.Tally.OK, flat.Tally.Scheduled, median(flat, analysis.DriverPerRequest), flat.Verdict),
			"carried", flat.Carried(),
		},
	}
}

func middle(values []float64) float64 {
	if values = slices.DeleteFunc(values, math.IsNaN); len(values) == 0 {
		return math.NaN()
	}
	return benchmath.AssumeNothing.Summary(benchmath.NewSample(values, &benchmath.DefaultThresholds), 0.95).Center
}

// vegetaCommand gives the command's CPU time per successful request, in microseconds.
func vegetaCommand(program, dir string) float64 {
	mock := exec.Command("taskset", "-c", "0", gatebench, "mock", "--listen", "0")
	announcement := must(mock.StderrPipe())
	must(0, mock.Start())
	defer func() {
		_ = mock.Process.Kill()
		_ = mock.Wait()
	}()
	words := strings.Fields(must(bufio.NewReader(announcement).ReadString('\n')))

	results := filepath.Join(dir, "vegeta.bin")
	defer os.Remove(results)
	attack := exec.Command("taskset", "-c", "1", program, "attack", "-rate", fmt.Sprint(driverRate), "-duration", attackFor.String(),
		"-max-workers", "64", // with no cap, one late moment starts workers faster than one core can run them
		"-body", filepath.Join(inputs, "batch.json"), "-header", "Content-Type: application/json", "-header", "X-Receipt: 1", "-output", results)
	attack.Stdin, attack.Stderr = strings.NewReader("POST "+words[len(words)-1]+"/ingest\n"), os.Stderr
	if err := attack.Run(); err != nil {
		log.Println("vegeta:", err)
		return math.NaN()
	}

	file := must(os.Open(results))
	defer file.Close()
	successes := 0
	for decode := vegeta.NewDecoder(bufio.NewReader(file)); ; {
		var result vegeta.Result
		if decode(&result) != nil {
			break
		}
		if result.Error == "" {
			successes++
		}
	}
	if float64(successes) < 0.98*driverRate*attackFor.Seconds() {
		log.Println("vegeta did not carry the load, so this round is left out; it had", successes, "successes")
		return math.NaN()
	}
	return float64(attack.ProcessState.UserTime()+attack.ProcessState.SystemTime()) / float64(time.Microsecond) / float64(successes)
}
