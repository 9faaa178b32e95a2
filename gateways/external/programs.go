package external

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const installJDK = "apt install default-jdk-headless, or brew install openjdk"

var installHints = map[string]string{
	"java":    installJDK,
	"javac":   installJDK,
	"node":    "apt install nodejs, or brew install node",
	"nginx":   "apt install nginx-light libnginx-mod-http-lua, or OpenResty",
	"haproxy": "apt install haproxy, or brew install haproxy",
}

// LookPath finds a program, or says how to get it. It also tries /usr/sbin, where Debian puts
// servers that need no root, and which is only on root's PATH.
func LookPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		return path, nil
	}
	if strings.ContainsRune(program, '/') {
		return "", fmt.Errorf("cannot run %s: %w", program, err)
	}
	if path, err := exec.LookPath(filepath.Join("/usr/sbin", program)); err == nil {
		return path, nil
	}
	if strings.ContainsRune(program, ' ') {
		return "", fmt.Errorf("no program is called %q; no shell is used, so write a list, as in [node, gateway.js]", program)
	}
	return "", fmt.Errorf("%s is not on PATH; install it (%s) or give its full path", program, cmp.Or(installHints[program], "see your package manager"))
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+|\d+`)

// Version is the version of the program that a contestant runs on.
func (c Contestant) Version() string {
	program, _ := LookPath(c.Command[0])
	flag := "-v"
	if c.isJava() {
		flag = "-version"
	}
	output, _ := exec.Command(program, flag).CombinedOutput()
	return string(versionNumber.Find(output))
}
