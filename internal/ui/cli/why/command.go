package why

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli"
)

type command struct {
	kube      *cli.Cluster
	output    *cli.Output
	newFinder func(*rest.Config) (gitops.Finder, error)
	paths     []string
}

// Command returns `countersign why`. newFinder supplies the GitOps tools for the cluster that the flags choose.
func Command(newFinder func(*rest.Config) (gitops.Finder, error)) *cobra.Command {
	c := &command{newFinder: newFinder}
	cmd := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Show an object's GitOps owner, who writes each patched field, and the remedies",
		Example: `  countersign why nodepool/batch
  countersign why deploy/web -n shop --field /spec/replicas -o json`,
		Args: cobra.RangeArgs(1, 2),
		RunE: c.run,
	}
	c.kube, c.output = cli.AddClusterFlags(cmd), cli.AddOutputFlag(cmd)
	cmd.Flags().StringArrayVar(&c.paths, "field", nil, "also say what would become of a change to this field, a JSON pointer (repeatable)")
	return cmd
}

func (c *command) run(cmd *cobra.Command, args []string) error {
	config, err := c.kube.Config()
	if err != nil {
		return err
	}
	live, err := c.read(args)
	if err != nil {
		return err
	}
	finder, err := c.newFinder(config)
	if err != nil {
		return err
	}
	reader, err := c.kube.Client()
	if err != nil {
		return err
	}
	report, err := Explain(cmd.Context(), reader, finder, live, c.paths)
	if err != nil {
		return err
	}
	return c.output.Print(cmd.OutOrStdout(), report, report.Print)
}

// read gets the one object that the arguments name, as kubectl would.
func (c *command) read(args []string) (*unstructured.Unstructured, error) {
	namespace, err := c.kube.Namespace()
	if err != nil {
		return nil, err
	}
	obj, err := resource.NewBuilder(c.kube.Flags).Unstructured().NamespaceParam(namespace).DefaultNamespace().
		ResourceTypeOrNameArgs(false, args...).SingleResourceType().Do().Object()
	if err != nil {
		return nil, fmt.Errorf("reading the object, given as KIND/NAME: %w", err)
	}
	live, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return nil, cli.Usagef("%v is not one object: give one KIND/NAME", args)
	}
	return live, nil
}
