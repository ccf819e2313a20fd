// Package targets has imgctl's mage targets, for a project's own magefile:
//
//	import (
//		// mage:import
//		_ "github.com/imgctl/imgctl/magefiles/targets"
//	)
//
// The targets work on the project in the current directory. IMGCTL_OS and IMGCTL_FROM override the project's os and from.
package targets

import (
	"context"
	"os"
	"slices"

	"github.com/magefile/mage/mg"

	"github.com/imgctl/imgctl/internal/cli"
	"github.com/imgctl/imgctl/internal/pipeline"
)

// Build builds the layers and the Ignition configs into dist/.
func Build(ctx context.Context) { mg.CtxDeps(ctx, build) }

// build is a dependency of mage's, which runs once however many targets need a build.
func build(ctx context.Context) error {
	return run(ctx, "build", flag("os", "IMGCTL_OS"), flag("from", "IMGCTL_FROM"))
}

// Smoke builds, boots the result in QEMU and runs a pod.
func Smoke(ctx context.Context) error { return buildAndTest(ctx, "smoke") }

// Layers builds, and runs the tests of the project's layers and nodes in QEMU.
func Layers(ctx context.Context) error { return buildAndTest(ctx, "layers") }

// Node builds, and boots a scenario for each of kubelet's modes.
func Node(ctx context.Context) error { return buildAndTest(ctx, "node") }

// Volumes builds, and has pods use real storage servers through the layer's host tools.
func Volumes(ctx context.Context) error { return buildAndTest(ctx, "volumes") }

// Conformance builds, and runs upstream's conformance specs on two nodes.
func Conformance(ctx context.Context) error { return buildAndTest(ctx, "conformance") }

// Images builds, and bakes each node into a disk image for each of its platforms.
func Images(ctx context.Context) { mg.CtxDeps(ctx, image) }

// image is a dependency of mage's, like build.
func image(ctx context.Context) error {
	mg.CtxDeps(ctx, build)
	return run(ctx, "image")
}

// BootImages bakes the disk images, and boots each disk in QEMU.
func BootImages(ctx context.Context) error {
	mg.CtxDeps(ctx, image)
	return run(ctx, "test", "images")
}

// Update builds, and has guests update themselves from a signed feed.
func Update(ctx context.Context) error { return buildAndTest(ctx, "update") }

// Site builds, and has guests work behind a proxy, with no registry, and with settings that change.
func Site(ctx context.Context) error { return buildAndTest(ctx, "site") }

// Publish builds, signs with IMGCTL_SIGNING_KEY, and adds the result to a directory, s3://… or oci://….
// IMGCTL_REQUIRE has the suites that the build must have passed.
func Publish(ctx context.Context, destination string) error {
	mg.CtxDeps(ctx, build)
	return run(ctx, "publish", flag("require", "IMGCTL_REQUIRE"), "--", destination)
}

// Clean removes dist/. The lock and the cache stay.
func Clean() error { return pipeline.Clean(".") }

func buildAndTest(ctx context.Context, suite string) error {
	mg.CtxDeps(ctx, build)
	return run(ctx, "test", suite)
}

// flag returns the argument that gives a flag the value of an environment variable, or "" if the variable is not set.
func flag(name, variable string) string {
	if value := os.Getenv(variable); value != "" {
		return "--" + name + "=" + value
	}
	return ""
}

// run runs imgctl with the arguments that are not empty. Its error makes mage exit with imgctl's own code.
func run(ctx context.Context, args ...string) error {
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "" })
	if code := cli.Run(ctx, args, os.Stdout, os.Stderr); code != 0 {
		return mg.Fatalf(code, "imgctl %s failed", args[0])
	}
	return nil
}
