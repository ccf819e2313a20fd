package testnet

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/imgctl/imgctl/internal/command"
)

// run is the holder's half of Network.Start. It returns a socket on which it will say how the program ended. Anything
// that arrives on it, its end included, kills the program.
func run(program Program) (int, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	stdout, outErr := os.OpenFile(program.Stdout, flags, 0o644)
	defer stdout.Close()
	stderr, errErr := os.OpenFile(program.Stderr, flags, 0o644)
	defer stderr.Close()
	if err := errors.Join(outErr, errErr); err != nil {
		return none, err
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return none, err
	}
	lifeline := os.NewFile(uintptr(fds[0]), "lifeline")
	ctx, kill := context.WithCancel(context.Background())
	cmd := command.New(ctx, program.Path, program.Args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append([]string{}, program.Env...), program.Dir, stdout, stderr
	if err := cmd.Start(); err != nil {
		kill()
		return none, errors.Join(err, lifeline.Close(), unix.Close(fds[1]))
	}
	go func() {
		_, _ = lifeline.Read(make([]byte, 16))
		kill()
	}()
	go func() {
		defer lifeline.Close()
		result := done
		if err := cmd.Wait(); err != nil {
			result = err.Error()
		}
		_, _ = lifeline.WriteString(result) // No one may be listening any more.
	}()
	return fds[1], nil
}
