package vm

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

func TestAScriptFailsWhereverACommandIsMissing(t *testing.T) {
	for _, script := range []string{
		"! gone", "if gone; then false; fi", `test -z "$(gone)"`, "for x in $(gone); do false; done", "gone | cat || true",
	} {
		out, err := exec.CommandContext(t.Context(), "bash", "-c", prelude+"\n"+script+"\nsleep 0.1").CombinedOutput()
		if err == nil || !strings.Contains(string(out), "no command gone") {
			t.Errorf("%s: got %v and %q", script, err, out)
		}
	}
	if out, err := exec.CommandContext(t.Context(), "bash", "-c", prelude+"\n! command -v gone").CombinedOutput(); err != nil {
		t.Errorf("looking for a command failed: %v, %s", err, out)
	}
}

// bashServer answers SSH on loopback, and gives each session a bash.
func bashServer(t *testing.T, key Key) net.Addr {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key.signer)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for channel := range channels {
			go runBash(t.Context(), channel)
		}
	}()
	return listener.Addr()
}

func runBash(ctx context.Context, channel ssh.NewChannel) {
	session, requests, err := channel.Accept()
	if err != nil {
		return
	}
	defer func() { _ = session.Close() }() // The client may have gone.
	_ = (<-requests).Reply(true, nil)
	bash := exec.CommandContext(ctx, "bash", "-s")
	bash.Stdin, bash.Stdout = session, session
	if bash.Run() == nil {
		_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
	}
}

func TestASlowScriptLeavesTheConnectionToOthers(t *testing.T) {
	key, err := NewKey()
	if err != nil {
		t.Fatal(err)
	}
	address := bashServer(t, key)
	dial := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address.String())
	}
	shell, err := Login(t.Context(), dial, key)
	if err != nil {
		t.Fatal(err)
	}
	defer shell.Close()

	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := shell.Run(brief, "exec sleep 600"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the slow script gave %v, want its time-out", err)
	}
	if out, err := shell.Run(t.Context(), "echo still here"); out != "still here\n" || err != nil {
		t.Errorf("the next script gave %q and %v", out, err)
	}
}
