package testserver

import "syscall"

// tiedToParent ends a server even if its test is killed.
func tiedToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
