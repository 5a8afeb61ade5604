package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// pluginName is the name under which kubectl finds a plugin on PATH.
const pluginName = "kubectl-tokenwatch"

// asPlugin fits root to kubectl, if that is how the program was started: its
// help says "kubectl tokenwatch", and with no subcommand it runs check.
func asPlugin(root *cobra.Command, argv []string) *cobra.Command {
	if len(argv) == 0 || strings.TrimSuffix(filepath.Base(argv[0]), ".exe") != pluginName {
		return root
	}
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl tokenwatch"}
	root.Example = "  kubectl tokenwatch\n  kubectl tokenwatch -n slurm --remediate on"
	args := argv[1:]
	aboutRoot := func(arg string) bool { return slices.Contains([]string{"-h", "--help", "-v", "--version"}, arg) }
	if found, _, err := root.Find(args); err == nil && found == root && !slices.ContainsFunc(args, aboutRoot) {
		root.SetArgs(append([]string{"check"}, args...))
	}
	return root
}
