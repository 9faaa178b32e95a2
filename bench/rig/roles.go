package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"gatebench/bench/load"
	"gatebench/internal/loop"
	"gatebench/mocks"
)

// The mocks and the driver each hold a short conversation with the harness, in JSON on their standard streams:
// a spec in, readiness out; the window in, a result out.

type mocksSpec struct {
	Backends []mocks.Backend
	Host     string
	Seed     uint64
	Loops    int
}

// ServeMocks is the main function of the mocks' process. It reports once its input ends.
func ServeMocks(in io.Reader, out io.Writer) error {
	loop.ReserveDescriptors()
	input, output := json.NewDecoder(in), json.NewEncoder(out)
	var spec mocksSpec
	if err := input.Decode(&spec); err != nil {
		return err
	}
	server, err := mocks.Listen(spec.Backends, spec.Host, spec.Seed)
	if err != nil {
		return err
	}
	if err := output.Encode(server.URLs()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		for {
			var window mocks.Window
			if input.Decode(&window) != nil {
				return
			}
			server.Measure(window)
		}
	}()
	if err := server.Serve(ctx, spec.Loops, 0); err != nil {
		return err
	}
	return output.Encode(server.Stats())
}

// Drive is the main function of the driver's process. It stays until its input ends, so that its CPU clock can be read.
func Drive(in io.Reader, out io.Writer) error {
	const gcPercent = 200 // a collection makes requests late, but so does touching fresh memory
	debug.SetGCPercent(gcPercent)
	loop.ReserveDescriptors()
	input, output := json.NewDecoder(in), json.NewEncoder(out)
	var spec load.Spec
	var start time.Time
	if err := input.Decode(&spec); err != nil {
		return err
	}
	driver, err := load.Prepare(spec)
	if err != nil {
		return err
	}
	if err := errors.Join(output.Encode(true), input.Decode(&start)); err != nil {
		return err
	}
	result, err := driver.Run(start)
	if err != nil {
		return err
	}
	if err := output.Encode(result); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, in)
	return err
}

// role is the harness's end of such a conversation.
type role struct {
	*process
	name          string
	input, output *os.File
	replies       *json.Decoder
}

func (p *Part) startRole(name, command string) (*role, error) {
	childIn, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	output, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer childOut.Close()
	started, err := launch(order{Args: []string{"gatebench", command}, CPUs: p.placement.rig}, nil, childIn, childOut)
	if err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	r := &role{process: started, name: name, input: input, output: output, replies: json.NewDecoder(output)}
	context.AfterFunc(p.ctx, r.close)
	p.atEnd(r.close)
	return r, nil
}

func (r *role) lost() error {
	r.close()
	return Lost(strings.TrimSpace(fmt.Sprintf("the %s died (%s) %s", r.name, r.how, r.process.output.last(strings.TrimSpace))))
}

func tell[T any](r *role, value T) error {
	if json.NewEncoder(r.input).Encode(value) != nil {
		return r.lost()
	}
	return nil
}

func hear[T any](r *role) (value T, err error) {
	if r.replies.Decode(&value) != nil {
		return value, r.lost()
	}
	return value, nil
}

func (r *role) close() {
	r.stop()
	_ = errors.Join(r.input.Close(), r.output.Close())
}
