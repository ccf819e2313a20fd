package check

import (
	"path"
	"strings"

	"github.com/imgctl/imgctl/internal/tree"
)

// identities are files that must differ between nodes, below whichever etc or var directory they are.
var identities = []struct{ pattern, what string }{
	{"/etc/iscsi/initiatorname.iscsi", "iSCSI initiator name"},
	{"/etc/nvme/hostnqn", "NVMe host name"},
	{"/etc/nvme/hostid", "NVMe host ID"},
	{"/etc/machine-id", "machine ID"},
	{"/etc/hostid", "host ID"},
	{"/etc/hostname", "host name"},
	{"/etc/ssh/ssh_host_*_key", "SSH host key"},
	{"/etc/krb5.keytab", "Kerberos host key"},
	{"/etc/kubernetes/kubelet.conf", "kubelet credential"},
	{"/var/lib/kubelet/pki/*", "kubelet credential"},
	{"/var/lib/dbus/machine-id", "machine ID"},
	{"/var/lib/systemd/random-seed", "random seed"},
	{"/var/lib/systemd/credential.secret", "secret for credentials"},
	{"/var/lib/glusterd/glusterd.info", "Gluster peer ID"},
}

// identityOf returns what a file would give all nodes alike, or "".
func identityOf(name string) string {
	for _, top := range []string{"/etc/", "/var/"} {
		if i := strings.LastIndex(name, top); i >= 0 {
			for _, id := range identities {
				if tree.Matches(id.pattern, name[i:]) {
					return id.what
				}
			}
		}
	}
	return ""
}

// identity finds what would be the same on all nodes and must not be.
func (s *subject) identity() error {
	refuse := func(name, what string) {
		s.report(Error, name, "every node would get the same "+what, "leave it out with `omit:`, and have a unit make it on the node")
	}
	for name, node := range s.Tree.All() {
		if node.Kind != tree.File {
			continue
		}
		if what := identityOf(name); what != "" {
			refuse(name, what)
		}
		if path.Dir(name) != "/usr/lib/tmpfiles.d" {
			continue
		}
		data, err := tree.Head(node.Content, maxUnit)
		if err != nil {
			return err
		}
		// A line writes a fixed text if it has a seventh field, and copies a file that may have any name if it is a C.
		for line := range strings.Lines(string(data)) {
			fields := strings.Fields(line)
			if len(fields) < 7 || identityOf(fields[1]) == "" {
				continue
			}
			if kind := fields[0][0]; strings.IndexByte("fFw", kind) >= 0 && !strings.Contains(line, "%") || kind == 'C' && identityOf(fields[6]) == "" {
				refuse(name, identityOf(fields[1]))
			}
		}
	}
	return nil
}
