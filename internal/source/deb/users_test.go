package deb

import (
	"strings"
	"testing"
)

func TestAddedUsers(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"adduser --system --quiet --home /run/x --no-create-home _rpc":                       "_rpc",
		"adduser --quiet statd --system\nexit":                                               "statd",
		"getent passwd a || adduser --system \\\n --ingroup nogroup \\\n a 2>/dev/null":      "a",
		`adduser --system --gecos "The b daemon" --comment='Its name' --groups disk b`:       "b",
		"/usr/sbin/useradd -Mr -g group -s /bin/false c && true":                             "c",
		"USER1=Debian-exim\nadduser --system \"$USER1\"":                                     "Debian-exim",
		"[ -z \"$U\" ] && U=ceph\nuseradd --system ${U}":                                     "ceph",
		": ${U:=d}\nV=${OTHER:-e}\nuseradd -r $U\nuseradd -r $V\nadduser --system --group d": "d e",
		"# adduser --system a\nadduser a disk\nuseradd b\naddgroup --system c":               "",
		"adduser --system $UNKNOWN\nadduser --system ../a":                                   "",
	} {
		if got := strings.Join(addedUsers(script), " "); got != want {
			t.Errorf("addedUsers(%q) = %q, want %q", script, got, want)
		}
	}
}
