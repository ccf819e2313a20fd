package deb

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/format/tree"
)

func TestAScriptIsReadAsAtAFirstInstallation(t *testing.T) {
	files := tree.New()
	err := files.Put("postinst", tree.NewText(`#!/bin/sh
set -e
NAME=tool
tidy() { rm -f /etc/old; }
case "$1" in
configure)
	getent group "$NAME" || addgroup --quiet --system "${NAME}-users"
	adduser --system --group $NAME
	ucf --three-way "/usr/share/$NAME/tool.conf" /etc/tool.conf
	update-alternatives --install /usr/bin/tool tool /usr/bin/tool.real 10
	if dpkg --compare-versions "$2" lt 2; then mv /etc/a /etc/b; else tool --init; fi
	for f in a b; do chown $NAME "/var/$f"; done
	echo x >/etc/tool.key
	tidy
	;;
abort-upgrade) undo ;;
esac
deb-systemd-helper enable tool.service
`))
	if err != nil {
		t.Fatal(err)
	}
	got, err := Control{files: files}.Script()
	want := Script{
		Users:  []string{"tool"},
		Groups: []string{"tool-users"},
		Copies: map[string]string{"/etc/tool.conf": "/usr/share/tool/tool.conf"},
		Links:  map[string]string{"/usr/bin/tool": "/usr/bin/tool.real"},
		Others: []string{"tool --init", "chown tool /var/$f", "> /etc/tool.key"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
