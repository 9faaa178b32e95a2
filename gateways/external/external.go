// Package external holds small gateways in other languages and servers, which scenarios can name like a model.
package external

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gatebench/internal/programs"
)

//go:embed *.java *.js *.conf *.cfg
var files embed.FS

// Contestant is an outside gateway that ships with gatebench.
type Contestant struct {
	Name, Summary string
	// Command may use the same ${GATEWAY_*} values as a user's. ${GATEWAY_BUILD} is where Build put its files.
	Command []string
	// Templates names the configuration template for each flow that it serves; "" if it needs none.
	Templates map[string]string
	DoesWork  bool
	// Workers is its default pool size, if it has a pool.
	Workers int
	Warmup  time.Duration

	source string
	// values adds to the ${GATEWAY_*} values for one start.
	values func(backendAddresses []string) (map[string]string, error)
}

// A JVM on one core spends its first seconds compiling, and that would be counted as the cost of requests.
const jvmWarmup = 10 * time.Second

// Contestants are listed in the order that help shows them.
var Contestants = []Contestant{
	{
		Name: "java", Summary: "JDK HttpServer and HttpURLConnection, a blocking thread per request", source: "Blocking.java",
		Command: []string{"java", "-cp", "${GATEWAY_BUILD}", "Blocking"}, Templates: map[string]string{"ingest": ""}, DoesWork: true, Workers: 200, Warmup: jvmWarmup,
	},
	{
		Name: "java-nio", Summary: "JDK HttpServer and HttpClient, asynchronous", source: "Asynchronous.java",
		Command: []string{"java", "-cp", "${GATEWAY_BUILD}", "Asynchronous"}, Templates: map[string]string{"ingest": ""}, DoesWork: true, Warmup: jvmWarmup,
	},
	{
		Name: "node", Summary: "Node's http module, one event loop per CPU", source: "gateway.js",
		Command: []string{"node", "${GATEWAY_BUILD}/gateway.js"}, Templates: map[string]string{"ingest": "", "proxy": ""}, DoesWork: true, Warmup: 3 * time.Second,
	},
	{
		Name: "nginx", Summary: "nginx: Lua cosockets for ingest, proxy_pass for proxy",
		Command: nginxCommand, Templates: map[string]string{"ingest": "nginx-cosockets.conf", "proxy": "nginx-proxy.conf"}, values: nginxValues,
	},
	{
		Name: "nginx-subrequests", Summary: "nginx: Lua subrequests for ingest",
		Command: nginxCommand, Templates: map[string]string{"ingest": "nginx-subrequests.conf"}, values: nginxValues,
	},
	{
		Name: "haproxy", Summary: "HAProxy, proxy flow only",
		Command: []string{"haproxy", "-db", "-f", "${GATEWAY_CONFIG}"}, Templates: map[string]string{"proxy": "haproxy.cfg"},
	},
}

// Find looks a contestant up by name.
func Find(name string) (Contestant, bool) {
	i := slices.IndexFunc(Contestants, func(c Contestant) bool { return c.Name == name })
	if i < 0 {
		return Contestant{}, false
	}
	return Contestants[i], true
}

// Template is the configuration template for a flow, or "".
func (c Contestant) Template(flow string) string {
	text, _ := files.ReadFile(c.Templates[flow])
	return string(text)
}

// Values are its own additions to the ${GATEWAY_*} values.
func (c Contestant) Values(backendAddresses []string) (map[string]string, error) {
	if c.values == nil {
		return nil, nil
	}
	return c.values(backendAddresses)
}

func (c Contestant) isJava() bool { return strings.HasSuffix(c.source, ".java") }

// Check says what has to be installed before it can serve a flow.
func (c Contestant) Check(flow string) error {
	_, err := programs.Find(c.Command[0])
	switch {
	case err != nil:
	case c.isJava():
		_, err = programs.Find("javac")
	case strings.Contains(c.Template(flow), "_by_lua"):
		_, err = luaModules()
	}
	return err
}

// Build puts its program in dir. Java is compiled here, so that the compiler's memory is not the gateway's.
func (c Contestant) Build(ctx context.Context, dir string) error {
	if err := os.CopyFS(dir, files); err != nil || !c.isJava() {
		return err
	}
	if output, err := exec.CommandContext(ctx, "javac", "-sourcepath", dir, "-d", dir, filepath.Join(dir, c.source)).CombinedOutput(); err != nil {
		return fmt.Errorf("compiling %s needs JDK 17 or later: %w\n%s", c.source, err, output)
	}
	return nil
}
