// Command imgctl builds Kubernetes nodes for Flatcar, and tests them in QEMU.
package main

import (
	"context"
	"os"

	"github.com/imgctl/imgctl/internal/cli"
)

func main() { os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }
