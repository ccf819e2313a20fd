//go:build vm

package clouds_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

// condaEnvironment returns a folder that has packages of conda-forge, with all that they depend on.
// The folder has moved since it was made, so its scripts must be given to its bin/python as an argument.
func condaEnvironment(t *testing.T, packages ...string) string {
	t.Helper()
	testenv.NeedMicromamba(t)
	store := testenv.Shared(t).Cache
	dir, err := store.Dir(t.Context(), "test-programs", digest.OfStrings(packages...), func(dir string) error {
		root, release, err := store.Scratch()
		if err != nil {
			return err
		}
		defer release()
		args := []string{"create", "--yes", "--quiet", "--no-pyc", "--override-channels", "--channel=conda-forge", "--prefix", dir + "/env"}
		cmd := command.New(t.Context(), "micromamba", slices.Concat(args, packages)...)
		cmd.Env = append(os.Environ(), "MAMBA_ROOT_PREFIX="+root, "CONDA_PKGS_DIRS="+root+"/pkgs", "XDG_CACHE_HOME="+root, "HOME="+root)
		_, err = command.Output(cmd)
		return err
	})
	must(t, err)
	return filepath.Join(dir, "env")
}

// pythonScript returns the command line that runs a script with the Python that is in the same folder.
func pythonScript(bin, script string) []string {
	return []string{filepath.Join(bin, "python3"), filepath.Join(bin, script)}
}

func awsClient(t *testing.T) []string {
	t.Helper()
	return pythonScript(condaEnvironment(t, "awscli=2")+"/bin", "aws")
}

func motoServer(t *testing.T) []string {
	t.Helper()
	return pythonScript(condaEnvironment(t, "moto=5")+"/bin", "moto_server")
}

func gcloudClient(t *testing.T) []string {
	t.Helper()
	dir := condaEnvironment(t, "google-cloud-sdk")
	// bin/gcloud is a link to the SDK's own bin/gcloud, a shell script that names Python at its old place.
	wrapper, err := filepath.EvalSymlinks(dir + "/bin/gcloud")
	must(t, err)
	return []string{dir + "/bin/python3", filepath.Join(wrapper, "../../lib/gcloud.py")}
}

func azureClient(t *testing.T) []string {
	t.Helper()
	box := testenv.Tools(t, toolbox.Group{Name: "Azure's client", Packages: []string{"azure-cli"}})
	return []string{box.Path("/usr/bin/python3"), "-m", "azure.cli"}
}

func openstackClient(t *testing.T) []string {
	t.Helper()
	box := testenv.Tools(t, toolbox.Group{Name: "OpenStack's client", Packages: []string{"python3-openstackclient"}})
	return []string{box.Path("/usr/bin/python3"), "-m", "openstackclient.shell"}
}
