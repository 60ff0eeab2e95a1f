package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// Invoke gives the root command its arguments, and adapts it to the name under which the program was run:
// kubectl runs kubectl-countersign as a plugin, and kubectl_complete-countersign for that plugin's completions.
func Invoke(root *cobra.Command, argv []string) {
	args := argv[1:]
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl_complete-" + root.Name():
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-" + root.Name():
		for _, cmd := range root.Commands() {
			cmd.Example = strings.ReplaceAll(cmd.Example, "  "+root.Name()+" ", "  kubectl "+root.Name()+" ")
		}
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + root.Name()}
	}
	root.SetArgs(args)
}
