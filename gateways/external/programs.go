package external

import (
	"os/exec"
	"regexp"

	"gatebench/internal/programs"
)

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+|\d+`)

// Version is the version of the program that a contestant runs on.
func (c Contestant) Version() string {
	program, _ := programs.Find(c.Command[0])
	flag := "-v"
	if c.isJava() {
		flag = "-version"
	}
	output, _ := exec.Command(program, flag).CombinedOutput()
	return string(versionNumber.Find(output))
}
