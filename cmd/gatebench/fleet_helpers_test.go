package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gatebench/bench/monitor"
	"gatebench/bench/rig"
	"gatebench/internal/testkit"
)

const skewVariable, versionVariable = "GATEBENCH_TEST_SKEW", "GATEBENCH_TEST_VERSION"

// pretend makes the program under test another build, or puts its clock ahead. No namespace has a wall clock
// of its own, so it moves back every time that the server tells it, which from inside is the same thing.
func pretend() {
	release = os.Getenv(versionVariable)
	skew, err := time.ParseDuration(os.Getenv(skewVariable))
	if err != nil {
		return
	}
	temporalDialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, conn, options...)
			if task, is := reply.(*workflowservice.PollActivityTaskQueueResponse); is && task.StartedTime != nil {
				for _, at := range []**timestamppb.Timestamp{&task.ScheduledTime, &task.CurrentAttemptScheduledTime, &task.StartedTime} {
					*at = timestamppb.New((*at).AsTime().Add(-skew))
				}
			}
			return err
		})}
}

const temporalAddress = "10.77.0.1:7233"

// lab is a Temporal server and workers, each in a network namespace of its own, joined by a bridge in the server's.
type lab struct {
	*testing.T
	ip, stem string
	temporal *program
	workers  map[string]*program
}

func newLab(t *testing.T, hosts ...string) *lab {
	onLinux(t)
	if os.Geteuid() != 0 {
		testkit.Lacking(t, "network namespaces need root")
	}
	l := &lab{T: t, ip: testkit.Need(t, "ip"), stem: fmt.Sprint("gatebench-", os.Getpid(), "-"), workers: map[string]*program{}}
	server := testkit.Need(t, "temporal")
	for i, host := range append([]string{"hub"}, hosts...) {
		l.do("netns add %s%s", l.stem, host)
		t.Cleanup(func() { l.do("netns delete %s%s", l.stem, host) })
		if i == 0 {
			l.do("-n %shub link add eth0 type bridge", l.stem)
		} else {
			l.do("-n %shub link add to-%s up master eth0 type veth peer name eth0 netns %[1]s%[2]s", l.stem, host)
		}
		l.do("-n %s%s address add 10.77.0.%d/24 dev eth0", l.stem, host, i+1)
		l.do("-n %s%s link set eth0 up", l.stem, host)
		l.do("-n %s%s link set lo up", l.stem, host)
	}
	l.temporal = l.on(t, "hub").launch(server, "server", "start-dev", "--headless", "--ip", "0.0.0.0", "--log-level", "never")
	require.Eventually(t, func() bool { return strings.Contains(l.temporal.stdout.String(), "7233") }, 2*patience, 50*time.Millisecond, &l.temporal.stderr)
	return l
}

func (l *lab) do(format string, args ...any) {
	output, err := exec.Command(l.ip, strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput()
	require.NoError(l, err, string(output))
}

// on is a new workspace on a host.
func (l *lab) on(t *testing.T, host string) workspace {
	w := newWorkspace(t)
	w.prefix = []string{l.ip, "netns", "exec", l.stem + host}
	return w
}

// startWorker takes flags, and variables as NAME=VALUE.
func (l *lab) startWorker(host string, extras ...string) {
	w, args := l.on(l.T, host), []string{"worker", "--temporal", temporalAddress, "--host", host}
	for _, extra := range extras {
		if strings.HasPrefix(extra, "-") {
			args = append(args, extra)
		} else {
			w.env = append(w.env, extra)
		}
	}
	l.workers[host] = w.start(args...)
	l.workers[host].awaitLine("worker ready")
}

// children are the processes of trials on all hosts. Each worker's janitor is not among them.
func (l *lab) children() (pids []int32) {
	for _, worker := range l.workers {
		pids = append(pids, monitor.Below(worker.Process.Pid).Members()...)
	}
	return slices.DeleteFunc(pids, func(pid int32) bool {
		words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.Contains(string(words), rig.JanitorCommand)
	})
}

// awaitLoad returns once a gateway's trial is sending.
func (l *lab) awaitLoad() []int32 {
	gateway := l.workers["gw1"].awaitChild("gateway")
	require.Eventually(l, func() bool {
		connections, _ := gateway.Connections()
		return len(connections) >= 6
	}, patience, 20*time.Millisecond)
	return l.children()
}

func (l *lab) requireEnd(t *testing.T, pids []int32) {
	require.NotEmpty(t, pids)
	require.Eventually(t, func() bool { return !anyAlive(pids) }, 12*time.Second, 50*time.Millisecond)
}

func (l *lab) ask(t *testing.T, args ...string) string {
	return l.on(t, "hub").launch(slices.Concat([]string{testkit.Need(t, "temporal")}, args, []string{"--address", temporalAddress, "--output", "json"})...).exits(0).stdout.String()
}
