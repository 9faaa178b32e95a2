// Peers measures gatebench's own speed beside its peers, and prints the table in docs/performance.md.
// Run it with make peers. It needs Linux, two CPUs or more, nginx with Lua, and HAProxy.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
)

const (
	gatebench = "bin/gatebench"
	inputs    = "bench/peers"
)

type comparison struct {
	name string
	rows func(*session) []row
}

type row struct {
	what, measured, goal string
	met                  bool
}

// session is one run of the comparisons.
type session struct {
	out  string
	runs int
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	s := &session{out: filepath.Join("results", time.Now().Format("speed-20060102-150405"))}
	var rows []row
	for _, c := range comparisons {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), c.name) {
			rows = append(rows, c.rows(s)...)
		}
	}
	fmt.Println("| What | Measured | Goal | Met |\n|---|---|---|---|")
	for _, r := range rows {
		fmt.Printf("| %s | %s | %s | %s |\n", r.what, r.measured, r.goal, map[bool]string{true: "yes", false: "**no**"}[r.met])
	}
	log.Println("The runs are in", s.out)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func (s *session) summary(scenario string, args ...string) *analysis.Summary {
	s.runs++
	dir := filepath.Join(s.out, fmt.Sprintf("%02d-%s", s.runs, scenario))
	command := exec.Command(gatebench, append([]string{"run", filepath.Join(inputs, scenario+".yaml"), "--out", dir}, args...)...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	must(0, command.Run())
	return analysis.Summarise(must(record.Open(dir)))
}

// run gives a scenario's points by gateway, or by swept value.
func (s *session) run(scenario string, args ...string) map[string]*analysis.Point {
	points := map[string]*analysis.Point{}
	for _, p := range s.summary(scenario, args...).Points {
		if len(p.Params) > 0 {
			points[p.Params[0].Value] = p
		} else {
			points[p.Gateway] = p
		}
	}
	return points
}
