package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// hideRareFlag keeps all but the everyday flags out of a command's help, where they would bury its own.
func hideRareFlag(flag *pflag.Flag) {
	flag.Hidden = slices.Contains([]string{
		"as-group", "as-uid", "as-user-extra", "cache-dir", "certificate-authority", "client-certificate", "client-key", "cluster",
		"disable-compression", "insecure-skip-tls-verify", "server", "tls-server-name", "token", "user",
	}, flag.Name)
}

func (c *Cluster) completeFlags(cmd *cobra.Command) {
	// Registration fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, _ := c.Flags.ToRawKubeConfigLoader().RawConfig()
		return Complete(slices.Sorted(maps.Keys(config.Contexts)), prefix)
	})
}

// Complete returns the choices that start with what has been typed.
func Complete(choices []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, prefix) }), cobra.ShellCompDirectiveNoFileComp
}
