package qemutests

import (
	"encoding/json"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/imgctl/imgctl/internal/vm"
)

// wrapper returns the user-data for a test. It merges the node's own config, unchanged and by its hash, and adds only
// a login, trust in the run's CA, and the given files.
func (r *rig) wrapper(ca string, key vm.Key, files map[string]string) ([]byte, error) {
	config := types.Config{
		Ignition: types.Ignition{
			Version: types.MaxVersion.String(),
			Config: types.IgnitionConfig{Merge: []types.Resource{{
				Source:       new(r.plan.Release.URL + "/" + r.node.Ignition.Path),
				Verification: types.Verification{Hash: new("sha256-" + r.node.Ignition.SHA256.String())},
			}}},
			Security: types.Security{TLS: types.TLS{CertificateAuthorities: []types.Resource{inline(ca)}}},
			// By default Ignition tries for ever.
			Timeouts: types.Timeouts{HTTPTotal: new(int(patience.Seconds()))},
		},
		Passwd: types.Passwd{Users: []types.PasswdUser{
			{Name: vm.User, SSHAuthorizedKeys: []types.SSHAuthorizedKey{types.SSHAuthorizedKey(key.Authorized())}},
		}},
	}
	add := func(path, text string) {
		config.Storage.Files = append(config.Storage.Files, types.File{
			Node: types.Node{Path: path, Overwrite: new(true)}, FileEmbedded1: types.FileEmbedded1{Contents: inline(text), Mode: new(0o644)},
		})
	}
	add("/etc/hostname", "guest\n")
	add("/etc/ssl/certs/imgctl-test.pem", ca)
	for path, text := range files {
		add(path, text)
	}
	return json.Marshal(config)
}

func inline(text string) types.Resource {
	return types.Resource{Source: new(dataurl.New([]byte(text), "application/octet-stream").String())}
}
