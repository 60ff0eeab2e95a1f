package main

import (
	"context"
	"errors"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/integrations/mcp"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve an agent's tools over the Model Context Protocol, on standard input and output",
		Long: "Serve an agent's tools over the Model Context Protocol, on standard input and output.\n\n" +
			"The tools act as the kubeconfig's user, and Proposals go into its namespace. No tool approves.",
		Args: cobra.NoArgs,
	}
	kube := cli.AddClusterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := kube.Client()
		if err != nil {
			return err
		}
		namespace, err := kube.Namespace()
		if err != nil {
			return err
		}
		server, err := mcp.NewServer(proposer.Client{WithWatch: client}, namespace, programVersion())
		if err != nil {
			return err
		}
		// A signal is one of the two ways in which a client ends its server.
		if err := server.Run(cmd.Context(), &sdk.StdioTransport{}); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	return cmd
}
