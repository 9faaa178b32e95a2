// Package programs finds the outside programs that gatebench can use.
package programs

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const installJDK = "apt install default-jdk-headless, or brew install openjdk"

var installHints = map[string]string{
	"java":         installJDK,
	"javac":        installJDK,
	"node":         "apt install nodejs, or brew install node",
	"nginx":        "apt install nginx-light libnginx-mod-http-lua, or OpenResty",
	"haproxy":      "apt install haproxy, or brew install haproxy",
	"redis-server": "apt install redis-server, or brew install redis",
	"initdb":       "apt install postgresql, or brew install postgresql",
	"opa":          "opa from conda-forge, or brew install opa",
	"opensearch":   "opensearch from conda-forge, or brew install opensearch",
}

// Find gives a program's path, or says how to get it. It also tries where Debian puts servers that need no root.
func Find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		return path, nil
	}
	if strings.ContainsRune(program, '/') {
		return "", fmt.Errorf("cannot run %s: %w", program, err)
	}
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	for _, dir := range slices.Backward(append(postgres, "/usr/sbin")) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	if strings.ContainsRune(program, ' ') {
		return "", fmt.Errorf("no program is called %q; no shell is used, so write a list, as in [node, gateway.js]", program)
	}
	return "", fmt.Errorf("%s is not on PATH; install it (%s), and put it there", program, cmp.Or(installHints[program], "see your package manager"))
}
