package proposals

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

// completionPatience keeps a cluster that is down from freezing the shell.
const completionPatience = 5 * time.Second

// ownKind returns the kind that a word such as objectpatches.countersign.dev stands for, or "".
func ownKind(word string) string {
	switch strings.TrimSuffix(strings.ToLower(word), "."+v1alpha1.GroupVersion.Group) {
	case "proposal", "proposals":
		return v1alpha1.KindProposal
	case "objectpatch", "objectpatches":
		return v1alpha1.KindObjectPatch
	case "clusterobjectpatch", "clusterobjectpatches":
		return v1alpha1.KindClusterObjectPatch
	}
	return ""
}

// parseName reads [KIND/][NAMESPACE/]NAME. Without a kind it names a Proposal.
func parseName(arg, namespace string) (kind string, key client.ObjectKey, err error) {
	kind, parts := v1alpha1.KindProposal, strings.Split(arg, "/")
	if named := ownKind(parts[0]); named != "" && len(parts) > 1 {
		kind, parts = named, parts[1:]
	}
	clustered := kind == v1alpha1.KindClusterObjectPatch
	switch {
	case len(parts) > 2 || len(parts) == 2 && clustered || parts[0] == "" || parts[len(parts)-1] == "":
		return "", key, cli.Usagef("%q must be NAME or NAMESPACE/NAME of a Proposal, objectpatch/[NAMESPACE/]NAME or clusterobjectpatch/NAME", arg)
	case clustered:
		namespace = ""
	case len(parts) == 2:
		namespace = parts[0]
	}
	return kind, client.ObjectKey{Namespace: namespace, Name: parts[len(parts)-1]}, nil
}

// nameOf returns the form that parseName reads, whatever the namespace of the next command.
func nameOf(object client.Object) string {
	if p, ok := object.(v1alpha1.Patch); ok {
		return patchName(p.Ref())
	}
	name := path.Join(object.GetNamespace(), object.GetName())
	if ownKind(object.GetNamespace()) != "" {
		return "proposal/" + name
	}
	return name
}

func patchName(ref v1alpha1.PatchRef) string {
	return path.Join(strings.ToLower(ref.Kind), ref.Namespace, ref.Name)
}

// get returns the Proposal or the patch that an argument names.
func (s *session) get(ctx context.Context, arg string) (client.Object, error) {
	kind, key, err := parseName(arg, s.namespace)
	switch {
	case err != nil:
		return nil, err
	case kind == v1alpha1.KindProposal:
		return s.Proposal(ctx, key)
	}
	p := v1alpha1.NewPatch(key.Namespace)
	return p, s.Get(ctx, key, p)
}

func (s *session) getProposal(ctx context.Context, arg string) (*v1alpha1.Proposal, error) {
	kind, key, err := parseName(arg, s.namespace)
	if err != nil {
		return nil, err
	}
	if kind != v1alpha1.KindProposal {
		return nil, cli.Usagef("%s is a patch, and %s takes a Proposal", arg, s.cmd.Name())
	}
	return s.Proposal(ctx, key)
}

// target resolves KIND/NAME as kubectl does, short names included. The object need not exist.
func (s *session) target(arg string) (v1alpha1.ObjectRef, error) {
	word, name, _ := strings.Cut(arg, "/")
	if word == "" || name == "" || strings.Contains(name, "/") {
		return v1alpha1.ObjectRef{}, cli.Usagef("%q must be KIND/NAME, such as deployment/web", arg)
	}
	mapper, err := s.kube.Flags.ToRESTMapper()
	if err != nil {
		return v1alpha1.ObjectRef{}, err
	}
	var kind schema.GroupVersionKind
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(word))
	if versioned != nil {
		kind, err = mapper.KindFor(*versioned)
	}
	if kind.Empty() {
		kind, err = mapper.KindFor(unversioned.WithVersion(""))
	}
	if meta.IsNoMatchError(err) {
		return v1alpha1.ObjectRef{}, cli.Usagef("the cluster has no kind %q; `kubectl api-resources` lists them", word)
	} else if err != nil {
		return v1alpha1.ObjectRef{}, err
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return v1alpha1.ObjectRef{}, err
	}
	ref := v1alpha1.ObjectRef{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: name}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		ref.Namespace = s.namespace
	}
	return ref, nil
}

// completeNames offers the Proposals that fit, and with patches set, the patches too.
func completeNames(kube *cli.Cluster, fits func(*v1alpha1.Proposal) bool, patches bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		s, err := connect(cmd, kube)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		var names []string
		// What cannot be listed is not offered.
		proposals, _ := s.Proposals(ctx, client.InNamespace(s.namespace))
		for i := range proposals {
			if fits(&proposals[i]) {
				names = append(names, proposals[i].Name)
			}
		}
		if patches {
			found, _ := s.patches(ctx, s.namespace)
			for _, p := range found {
				names = append(names, strings.ToLower(p.Ref().Kind)+"/"+p.GetName())
			}
		}
		return cli.Complete(names, prefix)
	}
}

func waiting(p *v1alpha1.Proposal) bool { return view.Of(p).Waiting() }

func hasPatches(p *v1alpha1.Proposal) bool { return len(patchRefs(p)) > 0 }

// patchRefs returns the patches that a Proposal made, or the hand-written one that it asks about.
func patchRefs(p *v1alpha1.Proposal) []v1alpha1.PatchRef {
	if p.Spec.ForPatch != nil {
		return []v1alpha1.PatchRef{p.Spec.ForPatch.PatchRef}
	}
	return p.Status.Patches
}
