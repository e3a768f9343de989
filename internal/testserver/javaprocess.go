package testserver

import (
	"bufio"
	"errors"
	"os/exec"
)

// startJava starts a program that takes commands as a JavaClient gives them.
func startJava(process *exec.Cmd) (*JavaClient, error) {
	process.SysProcAttr = tiedToParent()
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	return &JavaClient{process: process, in: in, out: bufio.NewReader(out)}, nil
}
