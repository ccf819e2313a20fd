package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/internal/command"
	"github.com/imgctl/imgctl/internal/testnet"
)

// Client is the real kubectl, run on the host but inside a test network.
type Client struct {
	network       *testnet.Network
	programs, dir string
}

// NewClient returns a client for the cluster in a kubeconfig. programs has kubectl, and dir is for its files.
func NewClient(network *testnet.Network, programs, dir, kubeconfig string) (*Client, error) {
	return &Client{network, programs, dir}, os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(kubeconfig), 0o600)
}

// Start leaves kubectl running. Its output goes to files whose names begin with stem.
func (c *Client) Start(ctx context.Context, args ...string) (process *testnet.Process, stem string, err error) {
	stem = filepath.Join(c.dir, rand.Text())
	process, err = c.network.Start(ctx, testnet.Program{
		Path: filepath.Join(c.programs, "kubectl"), Args: args, Dir: c.dir, Stdout: stem + ".out", Stderr: stem + ".err",
		Env: []string{"HOME=" + c.dir, "KUBECONFIG=kubeconfig"},
	})
	return process, stem, err
}

// Run returns kubectl's standard output, without the space around it.
func (c *Client) Run(ctx context.Context, args ...string) (string, error) {
	process, stem, err := c.Start(ctx, append([]string{"--request-timeout=2m"}, args...)...)
	if err != nil {
		return "", err
	}
	failure := process.Wait()
	stdout, outErr := os.ReadFile(stem + ".out")
	stderr, errErr := os.ReadFile(stem + ".err")
	if failure != nil {
		failure = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), failure, command.Tail(string(stderr), 10))
	}
	return strings.TrimSpace(string(stdout)), errors.Join(failure, outErr, errErr, os.Remove(stem+".out"), os.Remove(stem+".err"))
}

// Apply creates or updates the objects in some YAML.
func (c *Client) Apply(ctx context.Context, manifests string) error {
	name := rand.Text() + ".yaml"
	if err := os.WriteFile(filepath.Join(c.dir, name), []byte(manifests), 0o600); err != nil {
		return err
	}
	_, err := c.Run(ctx, "apply", "--server-side", "--filename", name)
	return err
}
