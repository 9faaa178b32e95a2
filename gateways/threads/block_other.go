//go:build !linux

package threads

import "syscall"

var blockingRead = syscall.Read
