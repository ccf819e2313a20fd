//go:build mage

// The targets of a repository that builds nodes.
package main

import (
	// mage:import
	_ "github.com/imgctl/imgctl/magefiles/targets"
)
