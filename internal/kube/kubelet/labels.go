package kubelet

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/imgctl/imgctl/internal/kube/kubelet/facts"
)

const noLoadBalancers = "node.kubernetes.io/exclude-from-external-load-balancers"

// validPair checks the key and the value of a label or a taint.
func validPair(key, value string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%q is not a valid key; "+
			"use up to 63 letters, digits and - _ . with a letter or digit at each end, after an optional domain and /", key)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%q is not a valid value; use up to 63 letters, digits and - _ . with a letter or digit at each end", value)
	}
	return nil
}

// validLabel also refuses a label in Kubernetes' own domains that kubelet may not give its node.
func validLabel(minor facts.Minor, key, value string) error {
	if err := validPair(key, value); err != nil {
		return err
	}
	domain, name, qualified := strings.Cut(key, "/")
	within := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	reserved := qualified && (within("kubernetes.io") || within("k8s.io"))
	_, allowedLabel := minor.Find(facts.Label, key)
	allowedDomain := slices.ContainsFunc(minor.Names(facts.LabelDomain), within)
	switch {
	case !reserved || allowedLabel || allowedDomain:
		return nil
	case domain == "node-role.kubernetes.io":
		return fmt.Errorf("kubelet may not set this label, and would not start; use `node.kubernetes.io/role: %s`, "+
			"or set it with `kubectl label` once the node has joined", name)
	}
	return fmt.Errorf("kubelet may not set labels in %s, and would not start; "+
		"use node.kubernetes.io/%s, or a domain of your own", domain, name)
}

// CheckLabel returns an error unless the plan's kubelet may give its node a further label.
func (p Plan) CheckLabel(key, value string) error { return validLabel(p.minor, key, value) }
