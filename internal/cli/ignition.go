package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/userfile"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/kube/join"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
)

// joinFlags are the flags that make a node join a cluster, or start one.
type joinFlags struct {
	kubeadmConfigFile string
	server            string
	tokenFile         string
	caFile            string
	caHashes          []string
	// credentialsFile has the login for the proxy on the way there.
	credentialsFile string
}

func (a *app) ignitionCommand() *cobra.Command {
	var architecture arch.Arch
	var launch pipeline.Launch
	var joining joinFlags
	var machines machineFlags
	cmd := &cobra.Command{
		Use:   "ignition [NODE]",
		Short: "Print the user-data of a node or a machine",
		Long: "Prints the config that the last build made for a node or a machine. " +
			"What the flags add may hold secrets, and goes only to standard output or to the folder of -o.",
		Example: "  imgctl ignition worker > user-data.json\n  imgctl ignition worker --arch arm64 --butane\n" +
			"  imgctl ignition worker --platform aws --baked\n  imgctl ignition plane --kubeadm-config init.yaml --merge secrets.bu\n" +
			"  kubeadm token create | imgctl ignition worker --join api.example.com:6443 --token-file - --ca ca.crt\n" +
			"  imgctl ignition --machine m11\n  imgctl ignition --all-machines -o private --join api.example.com:6443 --ca ca.crt",
		Args: func(cmd *cobra.Command, args []string) error {
			if machines.given() {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
	}
	machines.register(cmd)
	flags := cmd.Flags()
	butane := flags.Bool("butane", false, "print Butane, not Ignition's JSON")
	clc := flags.Bool("clc", false, "print the node's layers as a Container Linux Config, for Cluster API")
	textFlag(cmd, &architecture, "arch", "the node's `ARCH`, if the project has several")
	flags.StringArrayVar(&launch.Merge, "merge", nil, "merge the Butane or Ignition in `FILE`; may be repeated")
	flags.StringVar(&joining.kubeadmConfigFile, "kubeadm-config", "",
		"have the node run kubeadm init or join with the config in `FILE`")
	flags.StringVar(&joining.server, "join", "", "have the node join the API server at `HOST:PORT`")
	flags.StringVar(&joining.tokenFile, "token-file", "",
		"the `FILE` with the bootstrap token, or - (default: the variable IMGCTL_JOIN_TOKEN)")
	flags.StringVar(&joining.caFile, "ca", "", "the `FILE` with the cluster's CA certificate")
	flags.StringSliceVar(&joining.caHashes, "ca-cert-hash", nil, "in place of --ca, kubeadm's sha256:`HEX`")
	flags.StringVar(&joining.credentialsFile, "proxy-credentials", "", "the `FILE` with USER:PASSWORD for the node's proxy, or -")
	textFlag(cmd, &launch.Channel, "channel", "have the node follow this `CHANNEL`, besides stable")
	flags.BoolVar(&launch.Baked, "baked", false, "print only what the node's disk image lacks")
	textFlag(cmd, &launch.Platform, "platform",
		"keep within the limit of this `PLATFORM`, by pointing to the published config if need be")
	for _, other := range []string{
		"baked", "platform", "butane", "merge", "kubeadm-config", "join", "token-file", "ca", "ca-cert-hash", "proxy-credentials",
		"channel", "machine", "all-machines",
	} {
		cmd.MarkFlagsMutuallyExclusive("clc", other)
	}
	cmd.MarkFlagsMutuallyExclusive("all-machines", "butane")
	offline := offlineFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		built, err := a.built()
		if err == nil && !machines.given() {
			built.Node, err = built.Build.Node(args[0], architecture)
		}
		if err != nil {
			return err
		}
		env, envErr := a.env(*offline)
		if envErr == nil {
			pipeline.WarnIfStale(cmd.Context(), env, a.dir, built.Build)
		}
		if *clc {
			return a.printCLC(built.Build, built.Node)
		}
		if err := errors.Join(a.readSecrets(cmd.InOrStdin(), joining, &launch), envErr); err != nil {
			return err
		}
		var config ignition.Config
		if machines.given() {
			config, err = a.machineUserData(cmd.Context(), env, built, machines.selection(args, architecture), launch)
		} else {
			config, err = pipeline.UserData(cmd.Context(), env, built, launch)
		}
		if err != nil {
			return err
		}
		return a.printConfig(config, *butane)
	}
	return cmd
}

// built returns the last build, as yet without a node.
func (a *app) built() (nodeconfig.Built, error) {
	build, err := dist.Open(dist.Dir(a.dir))
	load := sync.OnceValues(func() (*project.Project, error) { return a.project(project.Overrides{}) })
	return nodeconfig.Built{Build: build, ProjectDir: a.dir, Project: load}, err
}

func (a *app) printConfig(config ignition.Config, butane bool) error {
	text := config.Ignition
	if butane {
		text = config.Butane
	}
	_, err := a.stdout.Write(text)
	return err
}

// readSecrets gives a launch the contents of the files that the flags name.
func (a *app) readSecrets(stdin io.Reader, flags joinFlags, launch *pipeline.Launch) (err error) {
	files := []string{flags.kubeadmConfigFile, flags.tokenFile, flags.caFile, flags.credentialsFile}
	if first := slices.Index(files, "-"); first >= 0 && slices.Contains(files[first+1:], "-") {
		return fault.Input.Errorf("only one flag can read standard input; give the others a file, or <(COMMAND)")
	}
	launch.Cluster, err = a.joinRequest(stdin, flags)
	credentials, credentialsErr := a.readInput(stdin, flags.credentialsFile)
	if credentialsErr != nil {
		// The file's name stays out of the message, in case it is the password itself.
		credentialsErr = fault.Input.Errorf("--proxy-credentials names no readable file; put USER:PASSWORD in one")
	}
	launch.ProxyCredentials = credentials.Data
	return errors.Join(err, credentialsErr)
}

func (a *app) printCLC(build dist.Build, node release.Node) error {
	text, err := ignition.CLCOf(build, node)
	if err != nil {
		return err
	}
	left, err := ignition.LeftOutOfCLC(build, node)
	if err != nil {
		return err
	}
	if len(left) > 0 {
		a.log.Warnf("this has the layers of node %s alone, with its proxy and its CAs, and leaves out %s; "+
			"with Cluster API, kubelet's settings and other files belong in the KubeadmConfig", node.Name, strings.Join(left, ", "))
	}
	_, err = a.stdout.Write(text)
	return err
}

// joinRequest reads the files that the flags name, and reports all that it cannot read.
func (a *app) joinRequest(stdin io.Reader, flags joinFlags) (join.Request, error) {
	kubeadmConfig, configErr := a.readInput(stdin, flags.kubeadmConfigFile)
	ca, caErr := a.readInput(stdin, flags.caFile)
	token, tokenErr := a.readInput(stdin, flags.tokenFile)
	if tokenErr != nil {
		// The file's name stays out of the message, in case it is the token itself.
		tokenErr = fault.Input.Errorf("--token-file names no readable file; put the token in one, or in IMGCTL_JOIN_TOKEN")
	}
	if flags.tokenFile == "" && flags.server != "" {
		token = join.Input{Name: "IMGCTL_JOIN_TOKEN", Data: []byte(os.Getenv("IMGCTL_JOIN_TOKEN"))}
	}
	request := join.Request{KubeadmConfig: kubeadmConfig, Server: flags.server, Token: token, CA: ca, CAHashes: flags.caHashes}
	return request, errors.Join(configErr, caErr, tokenErr)
}

// readInput reads the file that a flag names. "-" is standard input, and "" is no input.
func (a *app) readInput(stdin io.Reader, name string) (input join.Input, err error) {
	input.Name = name
	switch name {
	case "":
	case "-":
		input.Data, err = io.ReadAll(stdin)
	default:
		input.Data, err = userfile.Read(a.path(name))
	}
	if err != nil {
		return input, fault.Input.Errorf("%w; correct the path", err)
	}
	return input, nil
}
