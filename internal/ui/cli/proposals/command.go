// Package proposals holds the commands that propose, read and steer changes.
package proposals

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
)

// serverPatience is how long a command waits for the server to take up what it was asked.
const serverPatience = time.Minute

// Commands returns propose, list, show, withdraw, approve, reject, reapply, pause, resume, undo and break-glass.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		proposeCommand(), listCommand(), showCommand(), withdrawCommand(),
		reviewCommand("approve"), reviewCommand("reject"), reapplyCommand(), pauseCommand(), resumeCommand(),
		undoCommand(), breakGlassCommand(),
	}
}

// session is one run of a command.
type session struct {
	proposer.Client

	cmd  *cobra.Command
	kube *cli.Cluster
	// namespace is that of -n, or else of the kubeconfig's context.
	namespace string
}

// connected gives a command kubectl's flags, and runs it with a client.
func connected(cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cli.Cluster {
	kube := cli.AddClusterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := connect(cmd, kube)
		if err != nil {
			return err
		}
		return run(cmd.Context(), s, args)
	}
	return kube
}

func connect(cmd *cobra.Command, kube *cli.Cluster) (s *session, err error) {
	s = &session{cmd: cmd, kube: kube}
	if s.WithWatch, err = kube.Client(); err != nil {
		return nil, err
	}
	s.namespace, err = kube.Namespace()
	return s, err
}

func (s *session) progress(format string, args ...any) {
	cli.Progress(s.cmd.ErrOrStderr(), format, args...)
}

func (s *session) say(format string, args ...any) error {
	text := cli.NewText(s.cmd.OutOrStdout())
	text.Printf(cli.Plain, format, args...)
	return text.Flush()
}

// list is what kubectl prints for several objects.
type list struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Items      []client.Object `json:"items"`
}

func listOf[T client.Object](objects []T) list {
	l := list{APIVersion: "v1", Kind: "List", Items: []client.Object{}}
	for _, object := range objects {
		l.Items = append(l.Items, exported(object))
	}
	return l
}

// exported returns one of our objects as kubectl prints it: with its kind, which decoding drops, and without managedFields.
func exported(object client.Object) client.Object {
	object.GetObjectKind().SetGroupVersionKind(kindOf(object))
	object.SetManagedFields(nil)
	return object
}

func kindOf(object client.Object) schema.GroupVersionKind {
	if p, ok := object.(v1alpha1.Patch); ok {
		return v1alpha1.GroupVersion.WithKind(p.Ref().Kind)
	}
	return v1alpha1.GroupVersion.WithKind(v1alpha1.KindProposal)
}
