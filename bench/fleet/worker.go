package fleet

import (
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"gatebench/bench/rig"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

// Worker is one host of a fleet.
type Worker struct {
	Name string
	// Address is where other hosts reach this one. By default it is the one from which it reaches Temporal.
	Address string
	Permissions
	Log *slog.Logger

	connection *Connection
	serving    context.Context
	host       rig.Host
	rig        *rig.Rig
	key        hpke.PrivateKey
	briefs     *lru.Cache[string, *scenario.Scenario]
	// free holds a value while no attempt is attended.
	free chan struct{}

	mutex    sync.Mutex
	arriving *lru.Cache[string, []byte]
	current  *attendance // stays after its end, for its files
}

// Serve takes work until ctx ends.
func (w *Worker) Serve(ctx context.Context, connection *Connection) (err error) {
	const briefsKept = 16
	w.connection, w.serving, w.host, w.free = connection, ctx, rig.ReadHost(), make(chan struct{}, 1)
	w.free <- struct{}{}
	w.briefs, _ = lru.New[string, *scenario.Scenario](briefsKept)
	w.arriving, _ = lru.New[string, []byte](briefsKept)
	if err := w.findAddress(); err != nil {
		return err
	}
	if w.key, err = kem.GenerateKey(); err != nil {
		return err
	}
	if w.rig, err = rig.New(w.host, w.Name, w.Address); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.rig.Close()) }()
	conductor, err := connection.startConductor()
	if err != nil {
		return err
	}
	defer conductor.Stop()
	own := worker.New(connection.Client, hostQueue(w.Name), worker.Options{
		DisableWorkflowWorker: true, MaxHeartbeatThrottleInterval: beatEvery, MaxConcurrentActivityTaskPollers: 4, WorkerStopTimeout: silence,
	})
	own.RegisterActivityWithOptions(w.hello, activity.RegisterOptions{Name: helloName})
	own.RegisterActivityWithOptions(w.deliver, activity.RegisterOptions{Name: deliverName})
	own.RegisterActivityWithOptions(w.fetch, activity.RegisterOptions{Name: fetchName})
	own.RegisterActivityWithOptions(w.attend, activity.RegisterOptions{Name: attendName})
	own.RegisterActivityWithOptions(w.step, activity.RegisterOptions{Name: stepName})
	if err := own.Start(); err != nil {
		return err
	}
	w.Log.Info("worker ready", "host", w.Name, "address", w.Address, "temporal", connection.address, "version", connection.version)
	<-ctx.Done()
	<-w.free
	own.Stop()
	return nil
}

func (w *Worker) findAddress() error {
	if w.Address == "" {
		route, err := net.Dial("udp", w.connection.address) // this sends nothing
		if err != nil {
			return fmt.Errorf("cannot tell this host's address, so give --address: %w", err)
		}
		defer route.Close()
		w.Address = route.LocalAddr().(*net.UDPAddr).IP.String()
	}
	listener, err := config.ListenOn(w.Address, "")
	if err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	defer listener.Close()
	if listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return errors.New("--address has to be one that other hosts can call")
	}
	return nil
}

func errNoBrief(why string) error { return temporal.NewApplicationError(why, briefType) }

func (w *Worker) hello(_ context.Context, contestants []scenario.Gateway) (greeting, error) {
	machine := w.host.Machine(contestants)
	machine.Name = w.Name
	return greeting{w.connection.version, w.key.PublicKey().Bytes(), machine, w.host.Notes()}, nil
}

func (w *Worker) deliver(_ context.Context, part briefPart) (bool, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	sealed, _ := w.arriving.Get(part.Name)
	if part.Offset > len(sealed) {
		return false, errNoBrief("the start of the scenario is missing")
	}
	if sealed = append(sealed[:part.Offset], part.Sealed...); !part.Last {
		return w.arriving.Add(part.Name, sealed), nil
	}
	w.arriving.Remove(part.Name)
	s, text, err := unseal(w.key, part.Name, sealed)
	if err != nil {
		return false, err
	}
	if err := config.First(w.check(s, text, w.Name), w.host.CheckPart(s, w.Name)); err != nil {
		w.Log.Warn("refused a scenario", "reason", err)
		return false, err
	}
	w.briefs.Add(part.Name, s)
	return true, nil
}

// fetch gives less than partSize only at the file's end.
func (w *Worker) fetch(_ context.Context, part filePart) ([]byte, error) {
	a := w.attending(part.Attempt)
	if a == nil {
		return nil, temporal.NewApplicationError("the trial's files have gone", lostType)
	}
	file, err := os.OpenInRoot(a.dir, filepath.Base(a.FileStem)+part.Ending)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, part.Offset, partSize))
}
