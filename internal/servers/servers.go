// Package servers sets up throwaway Redis, Postgres, OPA and OpenSearch servers from the installed programs.
package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"gatebench/internal/programs"
)

// Kind is a server, by the name of the setting that takes its URL.
type Kind string

// The kinds.
const (
	Redis      Kind = "redis"
	Postgres   Kind = "postgres"
	OPA        Kind = "opa"
	OpenSearch Kind = "opensearch"
)

// Program is the path of the program that sets the server up, or an error that says how to install it.
func (k Kind) Program() (string, error) {
	return programs.Find(map[Kind]string{Redis: "redis-server", Postgres: "initdb", OPA: "opa", OpenSearch: "opensearch"}[k])
}

// Server is set up, and ready to be started any number of times.
type Server struct {
	Kind      Kind
	Args, Env []string
	Dir       string
	// Owner is set if this process is root, which Postgres and OpenSearch refuse to run as.
	Owner   *syscall.Credential
	address netip.AddrPort
	// URL has a password if the server can take one, since any local user can reach loopback.
	URL string
}

// SetUp prepares a server in a new folder inside parent, which every user has to be able to pass through.
func SetUp(ctx context.Context, kind Kind, parent string, address netip.AddrPort) (*Server, error) {
	program, err := kind.Program()
	if err != nil {
		return nil, err
	}
	s := &Server{Kind: kind, address: address, URL: "http://" + address.String()}
	if s.Dir, err = os.MkdirTemp(parent, string(kind)+"-"); err != nil {
		return nil, err
	}
	switch kind {
	case Redis:
		password := rand.Text()
		s.Args, s.URL = []string{program, "redis.conf"}, fmt.Sprintf("redis://:%s@%s", password, address)
		err = s.write("redis.conf", fmt.Sprintf("bind %s\nport %d\nrequirepass %s\nsave \"\"\n", address.Addr(), address.Port(), password))
	case OPA:
		s.Args = []string{program, "run", "--server", "--addr", address.String(), "--log-level", "error", "--skip-version-check"}
	case Postgres:
		err = s.setUpPostgres(ctx, program)
	case OpenSearch:
		err = s.setUpOpenSearch(program)
	}
	return s, err
}

func (s *Server) write(name, content string) error {
	return os.WriteFile(filepath.Join(s.Dir, name), []byte(content), 0o600)
}

func (s *Server) giveUpRoot() error {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	s.Owner = &syscall.Credential{Uid: nobody, Gid: nobody}
	return filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, nobody, nobody))
	})
}

func (s *Server) setUpPostgres(ctx context.Context, initdb string) error {
	password := rand.Text()
	initdb, err := filepath.EvalSymlinks(initdb)
	if err = errors.Join(err, s.write("password", password), s.giveUpRoot()); err != nil {
		return err
	}
	s.Args = []string{initdb, "-D", "data", "-U", "gatebench", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"}
	if output, err := s.Command(ctx).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	s.Args = []string{filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", s.address.Addr().String(), "-p", fmt.Sprint(s.address.Port()), "-k", "", "-F"}
	s.URL = fmt.Sprintf("postgres://gatebench:%s@%s/postgres?sslmode=disable", password, s.address)
	return nil
}

func (s *Server) setUpOpenSearch(found string) error {
	program, err := filepath.EvalSymlinks(found)
	if err != nil {
		return err
	}
	home := filepath.Dir(filepath.Dir(program))
	s.Args, s.Env = []string{program}, []string{"OPENSEARCH_PATH_CONF=" + s.Dir, "OPENSEARCH_TMPDIR=" + s.Dir}
	if java := filepath.Join(filepath.Dir(found), "..", "lib", "jvm"); os.Getenv("OPENSEARCH_JAVA_HOME") == "" && isDir(java) {
		s.Env = append(s.Env, "OPENSEARCH_JAVA_HOME="+java) // conda-forge's, whose environment need not be active
	}
	_ = os.Mkdir(filepath.Join(home, "plugins"), 0o755) // it would make this itself, but not once it has given up root
	options := "-Xms1g\n-Xmx1g\n"
	if agent := filepath.Join(home, "agent"); isDir(agent) {
		options += "-javaagent:" + filepath.Join(agent, "opensearch-agent.jar") + "\n--add-opens=java.base/java.nio=ALL-UNNAMED\n"
	}
	return errors.Join(
		s.write("jvm.options", options),
		s.write("log4j2.properties", "appender.console.type = Console\nappender.console.name = console\nrootLogger.level = warn\nrootLogger.appenderRef.console.ref = console\n"),
		s.write("opensearch.yml", fmt.Sprintf(`discovery.type: single-node
network.host: %s
http.port: %d
transport.port: 0
path.data: %q
path.logs: %[3]q
cluster.routing.allocation.disk.threshold_enabled: false
`, s.address.Addr(), s.address.Port(), filepath.Join(s.Dir, "data"))),
		s.giveUpRoot(),
	)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Command starts the server, for a caller that looks after it itself.
func (s *Server) Command(ctx context.Context) *exec.Cmd {
	command := exec.CommandContext(ctx, s.Args[0], s.Args[1:]...)
	command.Dir, command.Env, command.SysProcAttr = s.Dir, append(os.Environ(), s.Env...), &syscall.SysProcAttr{Credential: s.Owner, Setpgid: true}
	return command
}

// Await returns once the server answers, or ctx ends.
func (s *Server) Await(ctx context.Context) error {
	const patience, retry = 2 * time.Minute, 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := s.probe(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(retry)
	}
}

func (s *Server) probe(ctx context.Context) error {
	switch s.Kind {
	case Redis:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address.String())
		if err != nil {
			return err
		}
		return conn.Close()
	case Postgres:
		conn, err := pgx.Connect(ctx, s.URL)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+map[Kind]string{OPA: "/health", OpenSearch: "/_cluster/health?wait_for_status=yellow"}[s.Kind], nil)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
