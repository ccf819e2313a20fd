package toolbox

import (
	"context"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// Compiler returns the words of a command that compiles and links C for the host's architecture, against Debian's
// glibc and the given development packages.
func Compiler(ctx context.Context, env source.Env, a arch.Arch, libraries ...string) ([]string, error) {
	if a != arch.Host() {
		return nil, fault.Host.Errorf("C code for %s can only be compiled on a %s host", a, a)
	}
	box, err := Open(ctx, env, Group{"C compiler", append([]string{"gcc", "libc6-dev"}, libraries...)})
	if err != nil {
		return nil, err
	}
	gcc, err := box.Program("gcc")
	if err != nil || box.root == "" {
		return []string{gcc}, err
	}
	// -B makes gcc take the box's assembler and linker, not those on PATH.
	return []string{gcc, "--sysroot=" + box.root, "-B" + box.Path("/usr/bin") + "/"}, nil
}
