package monitor

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// shell starts a script, and waits for its first line of output.
func shell(t *testing.T, script string) (pid int, proceed func()) {
	command := exec.Command("sh", "-c", script)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
	})
	_, err = bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return command.Process.Pid, func() { fmt.Fprintln(input) }
}

func measure(t *testing.T, group *Group, atStart func()) Usage {
	watch, from := Begin([]*Group{group}), time.Now().Add(50*time.Millisecond)
	atStart()
	watch.Measure(t.Context(), Window{from, from.Add(time.Second)}, nil, func() {})
	usages, _ := watch.Finish()
	return usages[0]
}

const spin = "while :; do :; done"

func TestCPUIsOfTheWindowAndNotOfTheLifetime(t *testing.T) {
	pid, proceed := shell(t, "echo; read go; "+spin)
	require.Zero(t, measure(t, Process(pid), func() {}).CPU)
	busy := measure(t, Process(pid), proceed)
	require.True(t, busy.CPU > 300*time.Millisecond && busy.CPU < 1050*time.Millisecond, busy.CPU)
	require.InEpsilon(t, busy.CPU, busy.User+busy.System, 0.4)
}

func TestATreeCountsChildrenLivingAndDead(t *testing.T) {
	for _, script := range []string{"echo; (" + spin + ") & wait", "echo; while :; do sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done'; done"} {
		t.Run("", func(t *testing.T) {
			pid, _ := shell(t, script)
			require.Greater(t, measure(t, Tree(pid), func() {}).CPU, 300*time.Millisecond)
		})
	}
}

func TestPagesThatForksShareCountOnce(t *testing.T) {
	pid, _ := shell(t, `big=$(head -c 20000000 /dev/zero | tr '\0' x); for i in 1 2 3 4; do (sleep 60; :) & done; echo; wait`)
	alone, _ := Process(pid).sample()
	together, _ := Tree(pid).sample()
	require.Greater(t, alone.Anon, int64(20e6))
	require.GreaterOrEqual(t, together.Threads, 5)
	require.InEpsilon(t, alone.Anon, together.Anon, 0.2)
}

func TestACgroupIsItsListedProcesses(t *testing.T) {
	dir := t.TempDir()
	require.False(t, Cgroup(dir).Alive())
	require.NoError(t, os.Mkdir(dir+"/inner", 0o777))
	require.NoError(t, os.WriteFile(dir+"/inner/cgroup.procs", fmt.Appendln(nil, os.Getpid()), 0o666))
	require.Equal(t, []int32{int32(os.Getpid())}, Cgroup(dir).Members())
}
