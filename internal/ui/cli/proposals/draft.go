package proposals

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/proposer/manifest"
	"github.com/countersign/countersign/internal/ui/cli"
)

// patchFlags describe the change to KIND/NAME. A file holds its own.
var patchFlags = []string{"patch", "patch-file", "type", "json-patch", "subresource", "repair", "once", "revert-after", "verify-timeout"}

// drafting turns propose's command line into Proposals.
type drafting struct {
	files                                    []string
	name, title, rationale, home, mode       string
	patch, patchFile, jsonPatch, subresource string
	patchType                                string
	revertAfter, verifyTimeout               string
	repair, once                             bool
}

func (d *drafting) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&d.files, "filename", "f", nil, "file of Proposals or patches, or - for standard input (repeatable)")
	flags.StringVar(&d.name, "name", "", "the Proposal's name (default: the file's, or a generated one)")
	flags.StringVar(&d.title, "title", "", "what the change does, in one line")
	flags.StringVar(&d.rationale, "rationale", "", "why the change is needed")
	flags.StringVar(&d.mode, "mode", "", "how the changes depend on each other: InOrder, AllOrNothing or Independent (default: the file's, or InOrder)")
	flags.StringVar(&d.home, "proposal-namespace", "", "where the Proposal goes (default: that of -n if you may propose there, else your context's)")
	flags.StringVarP(&d.patch, "patch", "p", "", "patch for KIND/NAME, as JSON or YAML")
	flags.StringVar(&d.patchFile, "patch-file", "", "file that holds the patch")
	flags.StringVar(&d.patchType, "type", "merge", "how the patch is read: strategic merges list items by their keys, as kubectl does; merge replaces whole lists")
	flags.StringVar(&d.jsonPatch, "json-patch", "", "list of operations for KIND/NAME, as JSON or YAML")
	flags.StringVar(&d.subresource, "subresource", "", "resize, to change a running Pod's resources")
	flags.BoolVar(&d.repair, "repair", false, "repair drift, with the default interval and limit")
	flags.BoolVar(&d.once, "once", false, "write to this very object once and then stop watching it, as for a restart or a cordon")
	flags.StringVar(&d.revertAfter, "revert-after", "", "undo the patch after this long, such as 2h")
	flags.StringVar(&d.verifyTimeout, "verify-timeout", "", "undo the patch if the target is not healthy within this time")
	cmd.MarkFlagsMutuallyExclusive("patch", "patch-file")
}

// read returns the Proposals, each with a name or a prefix for one, but perhaps without a namespace.
func (d *drafting) read(s *session, args []string) (documents []manifest.Document, err error) {
	mode, err := modeOf(d.mode)
	if err != nil {
		return nil, err
	}
	if len(args) > 0 {
		documents, err = d.fromTarget(s, strings.Join(args, "/"))
	} else {
		documents, err = d.fromFiles(s)
	}
	if err != nil {
		return nil, err
	}
	if d.name != "" && len(documents) > 1 {
		return nil, cli.Usagef("--name names one Proposal, and there are %d", len(documents))
	}
	for _, document := range documents {
		p := document.Proposal
		p.Name, p.Spec.Title, p.Spec.Rationale = cmp.Or(d.name, p.Name), cmp.Or(d.title, p.Spec.Title), cmp.Or(d.rationale, p.Spec.Rationale)
		p.Spec.Mode = cmp.Or(mode, p.Spec.Mode)
		if p.Name != "" {
			p.GenerateName = ""
		}
		if asked := cmp.Or(d.home, s.kube.NamespaceOr("")); asked != "" && p.Namespace != "" && p.Namespace != asked {
			return nil, cli.Usagef("%s: the Proposal's namespace is %s, and the command line says %s", document.Source, p.Namespace, asked)
		}
	}
	return documents, nil
}

// modeOf also takes all-or-nothing, as flags' values are often written.
func modeOf(typed string) (v1alpha1.Mode, error) {
	for _, mode := range []v1alpha1.Mode{"", v1alpha1.ModeInOrder, v1alpha1.ModeAllOrNothing, v1alpha1.ModeIndependent} {
		if strings.EqualFold(strings.ReplaceAll(typed, "-", ""), string(mode)) {
			return mode, nil
		}
	}
	return "", cli.Usagef("--mode is %q: use InOrder, AllOrNothing or Independent", typed)
}

func (d *drafting) fromFiles(s *session) ([]manifest.Document, error) {
	for _, flag := range patchFlags {
		if s.cmd.Flags().Changed(flag) {
			return nil, cli.Usagef("--%s needs KIND/NAME; with -f, put it in the file", flag)
		}
	}
	files := d.files
	if len(files) == 0 {
		if cli.IsTerminal(os.Stdin) {
			return nil, cli.Usagef("give -f FILE, or KIND/NAME --patch PATCH")
		}
		files = []string{"-"}
	}
	documents, err := manifest.ReadFiles(files, s.cmd.InOrStdin(), s.namespace)
	return documents, cli.Exit(cli.ExitUsage, err)
}

func (d *drafting) fromTarget(s *session, arg string) ([]manifest.Document, error) {
	switch {
	case len(d.files) > 0:
		return nil, cli.Usagef("give -f FILE or KIND/NAME, not both")
	case d.patch == "" && d.patchFile == "" && d.jsonPatch == "":
		return nil, cli.Usagef("KIND/NAME needs --patch, --patch-file or --json-patch; a file of Proposals goes after -f")
	}
	spec, err := d.spec(s.cmd.InOrStdin())
	if err != nil {
		return nil, cli.Exit(cli.ExitUsage, err)
	}
	ref, err := s.target(arg)
	if err != nil {
		return nil, err
	}
	spec.TargetRef = v1alpha1.TargetRef{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, Subresource: d.subresource}
	p := &v1alpha1.Proposal{Spec: v1alpha1.ProposalSpec{Title: "Patch " + ref.String(), Patches: []v1alpha1.ProposedPatch{{PatchSpec: spec, Namespace: ref.Namespace}}}}
	p.GenerateName = strings.ToLower(ref.Kind) + "-"
	return []manifest.Document{{Source: arg, Kind: v1alpha1.KindProposal, Proposal: p}}, nil
}

func (d *drafting) spec(stdin io.Reader) (v1alpha1.PatchSpec, error) {
	spec := v1alpha1.PatchSpec{RevertAfter: v1alpha1.Duration(d.revertAfter), Once: d.once}
	form, known := map[string]**runtime.RawExtension{"merge": &spec.Patch, "strategic": &spec.StrategicMerge}[d.patchType]
	if !known {
		return spec, fmt.Errorf("--type is strategic or merge, not %q; a list of operations goes in --json-patch", d.patchType)
	}
	if d.repair {
		spec.Drift = &v1alpha1.DriftPolicy{}
	}
	if d.verifyTimeout != "" {
		spec.Verify = &v1alpha1.Verify{Timeout: v1alpha1.Duration(d.verifyTimeout)}
	}
	if d.jsonPatch != "" {
		raw, err := manifest.Value(strings.NewReader(d.jsonPatch))
		if err == nil {
			err = manifest.Decode(raw, &spec.JSONPatch)
		}
		if err != nil {
			return spec, fmt.Errorf("--json-patch: %w", err)
		}
	}
	if d.patch == "" && d.patchFile == "" {
		return spec, nil
	}
	raw, err := d.mergePatch(stdin)
	if err == nil && raw[0] != '{' {
		err = errors.New(`it must be an object such as {"spec":{"replicas":3}}; a list of operations goes in --json-patch`)
	}
	if err != nil {
		return spec, fmt.Errorf("the patch: %w", err)
	}
	*form = &runtime.RawExtension{Raw: raw}
	return spec, nil
}

func (d *drafting) mergePatch(stdin io.Reader) (json.RawMessage, error) {
	switch d.patchFile {
	case "":
		return manifest.Value(strings.NewReader(d.patch))
	case "-":
		return manifest.Value(stdin)
	}
	file, err := os.Open(d.patchFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.Value(file)
}

// home returns the namespace for a Proposal that names none. An agent proposes in its own, while -n names its target's.
func (s *session) home(ctx context.Context) (string, error) {
	if s.kube.NamespaceOr("") == "" {
		return s.namespace, nil
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: "proposals", Namespace: s.namespace},
	}}
	if err := s.Create(ctx, review); err != nil || review.Status.Allowed {
		return s.namespace, err
	}
	own := genericclioptions.ConfigFlags{KubeConfig: s.kube.Flags.KubeConfig, Context: s.kube.Flags.Context}
	namespace, _, err := own.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// place gives each Proposal a namespace, and refuses two of one name.
func place(documents []manifest.Document, home string) error {
	named := map[string]string{}
	for _, document := range documents {
		p := document.Proposal
		p.Namespace = cmp.Or(p.Namespace, home)
		if first, taken := named[nameOf(p)]; taken && p.Name != "" {
			return cli.Usagef("%s: the Proposal %s is already at %s", document.Source, nameOf(p), first)
		}
		named[nameOf(p)] = document.Source
	}
	return nil
}
