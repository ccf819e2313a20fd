package testnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Program is something to run on the network, as root of its user namespace. It sees the host's files.
type Program struct {
	Path string
	Args []string
	// Env is the whole environment.
	Env []string
	Dir string
	// Stdout and Stderr name files to append to. They may be the same.
	Stdout, Stderr string
}

// Process is a running Program. It cannot outlive the network or this process.
type Process struct {
	lifeline *os.File
	ended    chan struct{}
	err      error
}

// Start starts a program, and kills it when ctx ends.
func (n *Network) Start(ctx context.Context, program Program) (*Process, error) {
	lifeline, err := n.holder.call(request{Run: &program})
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", filepath.Base(program.Path), err)
	}
	p := &Process{lifeline: lifeline, ended: make(chan struct{})}
	stop := context.AfterFunc(ctx, p.Stop)
	go func() {
		defer close(p.ended)
		defer lifeline.Close()
		defer stop()
		switch result, err := io.ReadAll(lifeline); {
		case string(result) == done:
		case ctx.Err() != nil:
			p.err = context.Cause(ctx)
		default:
			p.err = errors.Join(fmt.Errorf("%s ended: %s", filepath.Base(program.Path), result), err)
		}
	}()
	return p, nil
}

// Wait returns once the program has ended, with an error unless its status was 0.
func (p *Process) Wait() error {
	<-p.ended
	return p.err
}

// Stop kills the program with its process group, and waits until it is gone.
func (p *Process) Stop() {
	_, _ = p.lifeline.WriteString("stop") // It may have ended already.
	<-p.ended
}
