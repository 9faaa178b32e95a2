package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"gatebench/bench"
	"gatebench/bench/analysis"
	"gatebench/bench/record"
)

// progress shows a bar on a terminal, and a line for each trial anywhere else.
type progress struct {
	out  io.Writer
	bar  *progressbar.ProgressBar
	stop func()

	mutex       sync.Mutex
	plan        bench.Plan
	completed   int
	left        time.Duration // the estimate for the steps that are not complete
	stepBegan   time.Time
	currentName string
}

func newProgress(out io.Writer, plan bench.Plan) *progress {
	p := &progress{out: out, plan: plan, left: plan.Estimate(), stepBegan: time.Now(), stop: func() {}}
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return p
	}
	p.bar = progressbar.NewOptions64(plan.Estimate().Milliseconds()+1, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(16),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ticks:
				p.draw()
			case <-done:
				_ = p.bar.Clear()
				return
			}
		}
	})
	p.stop = func() {
		close(done)
		drawing.Wait()
	}
	return p
}

func (p *progress) close() { p.stop() }

// timeLeft needs the mutex.
func (p *progress) timeLeft() time.Duration {
	if p.completed == len(p.plan) {
		return 0
	}
	return (p.left - min(time.Since(p.stepBegan), p.plan[p.completed].Estimate())).Round(time.Second)
}

func (p *progress) draw() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.bar.Describe(fmt.Sprintf("%v left  %.42s", p.timeLeft(), p.currentName))
	_ = p.bar.Set64(max(p.bar.GetMax64()-1-p.timeLeft().Milliseconds(), 0))
}

func trialName(key record.Key) string {
	name := cmp.Or(key.Gateway, "direct to a mock") + " at " + key.Level.String()
	if key.Purpose == record.Measure {
		name += fmt.Sprint(", round ", key.Round)
	} else {
		name += ", " + string(key.Purpose)
	}
	return strings.TrimSuffix(name+", "+key.Params.String(), ", ")
}

func (p *progress) Began(key record.Key) {
	p.mutex.Lock()
	p.currentName = trialName(key)
	p.mutex.Unlock()
	if p.bar != nil {
		p.draw()
	}
}

func (p *progress) Ended(t *record.Trial) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	judgement := analysis.Judge(t)
	outcome := string(judgement.Verdict)
	if judgement.Verdict == analysis.Failed {
		outcome += ": " + judgement.Reason
	} else if p.bar != nil {
		return
	}
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	if t.Rerun != "" {
		outcome += " (rerun, as " + t.Rerun + ")"
	}
	fmt.Fprintf(p.out, "[%d/%d, %v left] %s: %s\n", p.completed+1, len(p.plan), p.timeLeft(), trialName(t.Key), outcome)
}

func (p *progress) Completed(step bench.Step) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.completed, p.left, p.stepBegan = p.completed+1, p.left-step.Estimate(), time.Now()
}
