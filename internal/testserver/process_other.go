//go:build !linux

package testserver

import "syscall"

func tiedToParent() *syscall.SysProcAttr { return nil }
