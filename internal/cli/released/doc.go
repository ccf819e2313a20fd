// Package released has only tests. They hold imgctl to what its users already rely on:
//
//   - testdata/golden has a project with every node key, and all that imgctl writes for that project.
//   - testdata/stored has a project, a build, evidence and a feed as commit 15f0028 wrote them.
//   - testdata/interface lists the commands, flags, keys, mage targets and Go names of that commit.
//
// Only the golden files are ever rewritten. docs/contributing/tests.md has the command.
package released
