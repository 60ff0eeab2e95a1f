package proposals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
	"github.com/countersign/countersign/internal/view"
)

const (
	pageSize = 500
	// titleWidth keeps a row on one line, unless -o wide asks for all of it.
	titleWidth = 60
)

var (
	phases      = []string{"Pending", "AwaitingApproval", "Approved", "Applied", "Failed", "Rejected", "Expired", "Refused", "Superseded", "PartlyApplied", "Withdrawn"}
	patchStates = []string{"Pending", "Applied", "NeedsUpdate", "Error", "Retired"}
)

type listing struct {
	output     *cli.Output
	everywhere bool
	selector   string
	phases     []string

	allClusters  bool
	hubNamespace string
	members      *members.Options
}

// entry is an object's row: its phase or state, the usual cells, and those that -o wide adds.
type entry struct {
	object      client.Object
	phase       string
	cells, wide []string
}

// entryReader returns the rows of one cluster.
type entryReader func(ctx context.Context, s *session, selector client.ListOption) ([]entry, error)

func listCommand() *cobra.Command {
	l := &listing{}
	cmd := &cobra.Command{
		Use:   "list [proposals|patches]",
		Short: "List Proposals, or patches, oldest first",
		Example: `  countersign list -A --phase AwaitingApproval
  countersign list patches -n shop -o wide
  countersign list --all-clusters --context hub`,
		ValidArgs: []string{"proposals", "patches"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
	}
	l.output = cli.AddOutputFlag(cmd, cli.Wide, cli.Name)
	cmd.Flags().BoolVarP(&l.everywhere, "all-namespaces", "A", false, "list all namespaces")
	cmd.Flags().StringVarP(&l.selector, "selector", "l", "", "label selector, such as team=shop")
	cmd.Flags().StringSliceVar(&l.phases, "phase", nil, "only these phases, or for patches these states")
	cmd.Flags().BoolVar(&l.allClusters, "all-clusters", false, "in a hub: list its members too, in all namespaces unless -n is given")
	cmd.Flags().StringVar(&l.hubNamespace, "hub-namespace", "countersign", "with --all-clusters: the namespace that Countersign runs in")
	l.members = members.AddFlags(cmd, members.ListTimeout)
	// Registration fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("phase", cobra.FixedCompletions(phases, cobra.ShellCompDirectiveNoFileComp))
	connected(cmd, l.run)
	return cmd
}

func (l *listing) run(ctx context.Context, s *session, args []string) error {
	what, known, read := "Proposals", phases, entryReader(l.proposals)
	header := entry{cells: []string{"NAME", "PHASE", "APPROVALS", "AGE", "NOW", "TITLE"}, wide: []string{"PROPOSER", "TARGETS", "MESSAGE"}}
	if slices.Contains(args, "patches") {
		what, known, read = "patches", patchStates, l.patches
		header = entry{cells: []string{"NAME", "TARGET", "STATE", "REASON", "AGE", "NOW"}, wide: []string{"APPROVED BY", "OWNER", "MESSAGE"}}
	}
	for _, phase := range l.phases {
		if !containsFold(known, phase) {
			return cli.Usagef("--phase is %q: for %s, use %s", phase, what, strings.Join(known, ", "))
		}
	}
	selector, err := labels.Parse(l.selector)
	if err != nil {
		return cli.Usagef("--selector: %w", err)
	}
	where := "in the namespace " + s.namespace + "; -A lists all namespaces"
	if l.everywhere || l.allClusters && s.kube.NamespaceOr("") == "" {
		s.namespace, where = "", "in any namespace"
	}
	var entries []entry
	var unread error
	if matching := (client.MatchingLabelsSelector{Selector: selector}); l.allClusters {
		header.cells = slices.Insert(header.cells, 0, "CLUSTER")
		var answers []members.Answer[[]entry]
		answers, err = l.readFleet(ctx, s, read, matching)
		for _, answer := range answers {
			entries = append(entries, answer.Value...)
		}
		unread = members.Failures(answers)
	} else {
		entries, err = read(ctx, s, matching)
	}
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return len(l.phases) > 0 && !containsFold(l.phases, e.phase) })
	slices.SortStableFunc(entries, func(a, b entry) int { return submitted(a.object).Compare(submitted(b.object)) })
	if len(entries) == 0 && !l.output.Structured() {
		// A cluster that could not be read may have some.
		if unread == nil {
			s.progress("No %s found %s.", what, where)
		}
		return unread
	}
	return errors.Join(l.print(s, header, entries), unread)
}

func (l *listing) print(s *session, header entry, entries []entry) error {
	objects := make([]client.Object, len(entries))
	for i, e := range entries {
		objects[i] = e.object
	}
	return l.output.Print(s.cmd.OutOrStdout(), listOf(objects), func(t *cli.Text) {
		row := func(colour cli.Colour, e entry) {
			if l.output.String() == cli.Wide {
				e.cells = append(e.cells, e.wide...)
			}
			for i := range e.cells {
				e.cells[i] = cmp.Or(e.cells[i], "-")
			}
			t.Row(colour, e.cells...)
		}
		if l.output.String() == cli.Name {
			for _, object := range objects {
				t.Row(cli.Plain, nameOf(object))
			}
			return
		}
		row(cli.Bold, header)
		for _, e := range entries {
			row(cli.Plain, e)
		}
	})
}

func (l *listing) proposals(ctx context.Context, s *session, selector client.ListOption) ([]entry, error) {
	found, err := s.Proposals(ctx, client.InNamespace(s.namespace), selector)
	// An independent Proposal stands for its parts, unless a selector asks for them.
	found = slices.DeleteFunc(found, func(p v1alpha1.Proposal) bool { return p.Spec.PartOf != nil && l.selector == "" })
	entries := make([]entry, len(found))
	for i := range found {
		entries[i] = proposalEntry(&found[i], l.output.String() == cli.Wide)
	}
	return entries, err
}

func proposalEntry(object *v1alpha1.Proposal, wide bool) entry {
	p := view.Of(object)
	title := p.Spec.Title
	if runes := []rune(title); len(runes) > titleWidth && !wide {
		title = string(runes[:titleWidth-1]) + "…"
	}
	var targets []string
	for _, change := range p.Changes {
		targets = append(targets, change.Target.String())
	}
	return entry{object, string(p.Phase),
		[]string{nameOf(object), string(p.Phase), p.Tally(), age(object), p.Headline.Words, title},
		[]string{p.Spec.Proposer.Username, strings.Join(slices.Compact(targets), ", "), p.Headline.Detail}}
}

func (l *listing) patches(ctx context.Context, s *session, selector client.ListOption) ([]entry, error) {
	found, err := s.patches(ctx, s.namespace, selector)
	if hidden, ok := errors.AsType[hiddenError](err); ok && !l.allClusters {
		s.progress("ClusterObjectPatches are not shown. %s", proposer.Advice(hidden.error))
		err = nil
	}
	entries := make([]entry, len(found))
	for i, p := range found {
		entries[i] = patchEntry(p)
	}
	return entries, err
}

func patchEntry(object v1alpha1.Patch) entry {
	p := view.OfPatch(object)
	return entry{object, string(p.State),
		[]string{nameOf(object), p.Target.String(), string(p.State), p.Cause.Reason, age(object), p.Headline.Words},
		[]string{cmp.Or(p.Grant, &view.Grant{}).ApprovedBy, p.GitOps.OwnerName, p.Headline.Detail}}
}

// hiddenError means that the ObjectPatches were listed, and RBAC hides the ClusterObjectPatches.
type hiddenError struct{ error }

// patches returns the ObjectPatches of a namespace, or of all for "", and the ClusterObjectPatches.
func (s *session) patches(ctx context.Context, namespace string, options ...client.ListOption) ([]v1alpha1.Patch, error) {
	namespaced, err := s.listPatches(ctx, &v1alpha1.ObjectPatchList{}, append(options, client.InNamespace(namespace))...)
	if err != nil {
		return nil, err
	}
	clustered, err := s.listPatches(ctx, &v1alpha1.ClusterObjectPatchList{}, options...)
	if apierrors.IsForbidden(err) {
		err = hiddenError{err}
	}
	return append(namespaced, clustered...), err
}

func (s *session) listPatches(ctx context.Context, empty client.ObjectList, options ...client.ListOption) (all []v1alpha1.Patch, err error) {
	for next, more := "", true; more; more = next != "" {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := s.List(ctx, page, append(options, client.Limit(pageSize), client.Continue(next))...); err != nil {
			return nil, err
		}
		items, err := meta.ExtractList(page)
		if err != nil {
			return nil, fmt.Errorf("reading the list of patches: %w", err)
		}
		for _, item := range items {
			all = append(all, item.(v1alpha1.Patch))
		}
		next = page.GetContinue()
	}
	return all, nil
}

func containsFold(words []string, word string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
}

func submitted(object client.Object) time.Time {
	if p, ok := object.(*v1alpha1.Proposal); ok {
		return approvals.Submitted(p)
	}
	return object.GetCreationTimestamp().Time
}

func age(object client.Object) string {
	return duration.HumanDuration(time.Since(object.GetCreationTimestamp().Time))
}
