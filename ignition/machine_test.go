package ignition_test

import (
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/ignition"
)

func TestAMachinesConfigIsWhatIgnitionWouldMerge(t *testing.T) {
	const empty = `{"ignition": {"version": "3.4.0"}}`
	const shared = `{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/site"}]}, "systemd": {"units": [
		{"name": "kubelet.service", "enabled": true, "dropins": [{"name": "10-site.conf", "contents": "[Service]"}]},
		{"name": "other.service", "mask": true}]}}`
	parse := func(text []byte) types.Config {
		config, _, err := v3_4.Parse(text)
		must(t, err)
		return config
	}
	frameOf := func(text string) ignition.Frame {
		frame, err := ignition.NewFrame(ignition.Config{Ignition: []byte(text)}, ignition.Config{Ignition: []byte(text)})
		must(t, err)
		return frame
	}
	// One frame serves all machines, so none may leave anything in it.
	frame := frameOf(shared)
	for _, m := range []ignition.Machine{
		{Files: map[string]string{"/etc/hostname": "a"}, KubeletFlags: []string{"--a"}, Channel: "canary", NoUpdates: true},
		{Files: map[string]string{"/etc/hostname": "b"}, KubeletFlags: []string{"--b"}},
		{},
	} {
		alone, err := frameOf(empty).Config(m)
		must(t, err)
		got, err := frame.Config(m)
		must(t, err)
		if diff := cmp.Diff(v3_4.Merge(parse([]byte(shared)), parse(alone)), parse(got)); diff != "" {
			t.Errorf("machine %v (-Ignition's +ours):\n%s", m, diff)
		}
	}
}
