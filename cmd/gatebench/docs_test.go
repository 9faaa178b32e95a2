package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"gatebench/internal/testkit"
	"gatebench/scenarios"
)

var (
	example   = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	fileName  = regexp.MustCompile(`^# (\S+\.\w+)\n`)
	promise   = regexp.MustCompile(`# → (.*)`)
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
)

func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			test(t, page, string(text))
		})
	}
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	eachPage(t, func(t *testing.T, page, text string) {
		for _, link := range localLink.FindAllStringSubmatch(text, -1) {
			path := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			_, err := os.Stat(path)
			require.NoError(t, err)
			if target, _ := os.ReadFile(path); link[2] != "" {
				var anchors []string
				for _, h := range heading.FindAllStringSubmatch(string(target), -1) {
					anchors = append(anchors, strings.NewReplacer(" ", "-", "`", "", "(", "", ")", "", ",", "", "'", "", ".", "").Replace(strings.ToLower(h[1])))
				}
				require.Contains(t, anchors, link[2], link[0])
			}
		}
	})
}

// validate gives the schema's objection to a file, if any.
func validate(t *testing.T, kind, text string) error {
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal([]byte(newWorkspace(t).start("schema", kind).exits(exitDone).stdout.String()), &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	var instance map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(text), &instance))
	return resolved.Validate(instance)
}

func TestTheSchemaTakesTheShippedScenariosAndNoMistake(t *testing.T) {
	for _, name := range scenarios.Names() {
		text, _ := scenarios.Read(name)
		require.NoError(t, validate(t, "scenario", string(text)), name)
	}
	for _, mistake := range []string{"lod: {}", "load: {duration: 2}", "load: {driver: wrk}", "rounds: many", "stages: [key]", "slo: {errors: '0.1'}", "gateways: [{worker: 1}]"} {
		require.Error(t, validate(t, "scenario", mistake), mistake)
	}
}

// standIns cut runs short, and leave make to .ci/run, which does for real what it is only asked about here.
const standIns = `set -euo pipefail
ip link set lo up
ip address add 10.0.0.1/24 dev lo
make() { command make -n -C "$CHECKOUT" "$@" >/dev/null; }
gatebench() {
  local short=(--set load.duration=200ms --set load.warmup=100ms)
  case "$*" in
    *--url*) "$PROGRAM" mock --listen :8080 & "$PROGRAM" "$@" "${short[@]}" --quick ;;
    run*--out*) "$PROGRAM" "$@" "${short[@]}" ;;
    run*) "$PROGRAM" "$@" "${short[@]}" --quick --rate 200 ;;
    compare*) "$PROGRAM" "$@" || [ $? = 1 ] ;;
    *) "$PROGRAM" "$@" ;;
  esac
}
`

// Each page's commands run in order, in a network namespace where its ports are free. An example that begins with
// a file's name in a comment is saved as that file, and "# → TEXT" after a command is text that it prints.
func TestTheDocsExamplesWork(t *testing.T) {
	onLinux(t)
	if os.Geteuid() != 0 {
		testkit.Lacking(t, "network namespaces need root")
	}
	for _, program := range []string{"node", "curl", "ip", "temporal", "redis-server"} {
		testkit.Need(t, program)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	eachPage(t, func(t *testing.T, _, text string) {
		w, script := newWorkspace(t), standIns
		for _, block := range example.FindAllStringSubmatch(text, -1) {
			name := append(fileName.FindStringSubmatch(block[2]), "", "example.yaml")[1]
			switch language, kind := block[1], map[string]string{"gateway.yaml": "gateway", "cuttle.yml": "egress"}[name]; {
			case language == "sh":
				script += withChecks(block[2])
			case language == "yaml" && kind == "":
				w.write(cmp.Or(name, "example.yaml"), block[2])
				w.start("check", cmp.Or(name, "example.yaml")).exits(exitDone)
				require.NoError(t, validate(t, "scenario", block[2]))
			case language == "yaml":
				require.NoError(t, validate(t, kind, block[2]))
				fallthrough
			default:
				w.write(cmp.Or(name, "example.txt"), block[2])
			}
		}
		w.write("page.sh", script)
		w.env = []string{"PROGRAM=" + self, "CHECKOUT=" + checkout, "HOME=" + w.dir, "XDG_CONFIG_HOME=", "no_proxy=", "NO_PROXY=", "http_proxy=", "https_proxy="}
		shell := w.launch("setsid", "unshare", "--net", "bash", "-x", "page.sh")
		defer func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }()
		require.NotContains(t, shell.exits(0).stdout.String(), " failed: ")
	})
}

func withChecks(commands string) (script string) {
	for line := range strings.Lines(commands) {
		if match := promise.FindStringSubmatchIndex(line); match != nil {
			line = fmt.Sprintf("printed=\"$(%s)\"; grep -qF -- %s <<<\"$printed\"\n", line[:match[0]], shellWord(line[match[2]:match[3]]))
		}
		script += line
	}
	return script
}
