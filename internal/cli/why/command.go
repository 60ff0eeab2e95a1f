package why

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

var encoders = map[string]func(*Report) ([]byte, error){
	"yaml": func(r *Report) ([]byte, error) { return yaml.Marshal(r) },
	"json": func(r *Report) ([]byte, error) {
		text, err := json.MarshalIndent(r, "", "  ")
		return append(text, '\n'), err
	},
}

type command struct {
	kube      *genericclioptions.ConfigFlags
	newFinder func(*rest.Config) (gitops.Finder, error)
	output    string
	paths     []string
}

// Command returns `countersign why`. newFinder supplies the GitOps tools for the cluster that the flags choose.
func Command(newFinder func(*rest.Config) (gitops.Finder, error)) *cobra.Command {
	c := &command{kube: genericclioptions.NewConfigFlags(true), newFinder: newFinder}
	cmd := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Show an object's GitOps owner, who writes each patched field, and the remedies",
		Example: `  countersign why nodepool/batch
  countersign why deploy/web -n shop --field /spec/replicas -o json`,
		Args: cobra.RangeArgs(1, 2),
		RunE: c.run,
	}
	c.kube.AddFlags(cmd.Flags())
	cmd.Flags().StringVarP(&c.output, "output", "o", "", "print json or yaml instead of text")
	cmd.Flags().StringArrayVar(&c.paths, "field", nil, "also say what would become of a change to this field, a JSON pointer (repeatable)")
	return cmd
}

func (c *command) run(cmd *cobra.Command, args []string) error {
	encode, ok := encoders[c.output]
	if !ok && c.output != "" {
		return fmt.Errorf("--output is %q: use json or yaml", c.output)
	}
	live, err := c.read(args)
	if err != nil {
		return err
	}
	config, err := c.kube.ToRESTConfig()
	if err != nil {
		return err
	}
	finder, err := c.newFinder(config)
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return err
	}
	reader, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	report, err := Explain(cmd.Context(), reader, finder, live, c.paths)
	if err != nil {
		return err
	}
	text := []byte(report.String())
	if encode != nil {
		if text, err = encode(report); err != nil {
			return err
		}
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}

// read gets the one object that the arguments name, as kubectl would.
func (c *command) read(args []string) (*unstructured.Unstructured, error) {
	namespace, _, err := c.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	obj, err := resource.NewBuilder(c.kube).Unstructured().NamespaceParam(namespace).DefaultNamespace().
		ResourceTypeOrNameArgs(false, args...).SingleResourceType().Do().Object()
	if err != nil {
		return nil, fmt.Errorf("reading the object, given as KIND/NAME: %w", err)
	}
	live, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("%v is not one object: give one KIND/NAME", args)
	}
	return live, nil
}
