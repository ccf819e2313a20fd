package containerd

import (
	"fmt"
	"slices"
)

// Label returns the label that the nodes with a runtime have. Its value is "true".
func Label(runtime string) string { return "imgctl-runtime-" + runtime }

const class = `---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: %[1]q
handler: %[1]q
scheduling:
  nodeSelector:
    %[2]s: "true"
`

// Classes returns a RuntimeClass for each runtime, which sends its pods to the nodes that have that runtime.
func Classes(runtimes []string) []byte {
	text := []byte("# Apply this once to each cluster. A pod then asks for a runtime with runtimeClassName.\n")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(runtimes))) {
		text = fmt.Appendf(text, class, name, Label(name))
	}
	return text
}
