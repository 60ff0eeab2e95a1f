package proposals

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

// recentEvents bounds the timeline of a patch that has been repaired for months, unless -o wide asks for all.
const recentEvents = 50

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a Proposal or a patch: its diff, its state and its timeline",
		Example: `  countersign show agents/raise-batch-limit
  countersign show objectpatch/shop/web-replicas -o yaml`,
		Args: cobra.ExactArgs(1),
	}
	output := cli.AddOutputFlag(cmd, cli.Wide)
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) error {
		object, err := s.get(ctx, args[0])
		if err != nil {
			return err
		}
		wide := output.String() == cli.Wide
		return output.Print(cmd.OutOrStdout(), exported(object), func(t *cli.Text) {
			if p, ok := object.(*v1alpha1.Proposal); ok {
				describeProposal(t, nameOf(p), view.Of(p), wide)
				s.describePatchesOf(ctx, t, p)
			} else {
				describePatch(t, view.OfPatch(object.(v1alpha1.Patch)), wide)
			}
			s.describeTimeline(ctx, t, object, wide)
		})
	})
	cmd.ValidArgsFunction = completeNames(kube, func(*v1alpha1.Proposal) bool { return true }, true)
	return cmd
}

func (s *session) describePatchesOf(ctx context.Context, t *cli.Text, p *v1alpha1.Proposal) {
	for _, ref := range patchRefs(p) {
		t.Row(cli.Plain)
		made := v1alpha1.NewPatch(ref.Namespace)
		err := s.Get(ctx, ref.Key(), made)
		if err == nil && made.GetUID() == ref.UID {
			describePatchStatus(t, view.OfPatch(made))
			continue
		}
		t.Row(cli.Bold, "Patch:", patchName(ref))
		if err == nil || apierrors.IsNotFound(err) {
			field(t, "State", "Deleted.")
		} else {
			field(t, "State", "Not shown. "+cmp.Or(proposer.Advice(err), err.Error()))
		}
	}
}

func describePatch(t *cli.Text, p *view.Patch, wide bool) {
	describePatchStatus(t, p)
	quote(t, "To confirm:", p.ToConfirm)
	if p.Granted {
		field(t, "Approved by", p.Grant.ApprovedBy)
	}
	if p.Proposal != nil {
		field(t, "Proposal", p.Proposal.Key().String())
	}
	t.Row(cli.Plain)
	t.Printf(cli.Bold, "%s %s", v1alpha1.VerbPatch, describeTarget(p.Target))
	if len(p.SpecFields) == 0 {
		describeSpec(t, &p.Spec)
		return
	}
	describeFields(t, p.SpecFields, wide)
	describeTerms(t, approvals.Terms(&p.Spec))
}

// event is one entry of a timeline. Its text may be anyone's.
type event struct {
	time       time.Time
	what, text string
}

// describeTimeline prefers the audit log, which a proposer usually may not read.
func (s *session) describeTimeline(ctx context.Context, t *cli.Text, object client.Object, wide bool) {
	records, err := audit.About(ctx, s, object.GetUID())
	events := recorded(records)
	if len(events) == 0 {
		events = remembered(object)
	}
	t.Row(cli.Plain)
	t.Printf(cli.Bold, "Timeline")
	if earlier := len(events) - recentEvents; earlier > 0 && !wide {
		events = events[earlier:]
		t.Printf(cli.Plain, "  %d earlier events are left out; -o wide shows them.", earlier)
	}
	for _, e := range events {
		t.Row(cli.Plain, "  "+stamp(e.time), e.what)
		quote(t, "", e.text)
	}
	if err != nil {
		t.Printf(cli.Plain, "  The audit log, which holds more, could not be read. %s", cmp.Or(proposer.Advice(err), err.Error()))
	}
}

func recorded(records []audit.Record) []event {
	var events []event
	for _, record := range records {
		// An intent says nothing that its outcome does not.
		if record.Stage == audit.Intent {
			continue
		}
		what := strings.TrimSuffix(string(record.Type)+": "+record.Result, ": ")
		if record.Target != nil {
			what += ", " + record.Target.String()
		}
		if actor := record.Actor; actor != nil {
			what += ", by " + cmp.Or(actor.Email, actor.Username)
			if actor.Channel != "" {
				what += " (" + string(actor.Channel) + ")"
			}
		}
		events = append(events, event{record.Time, what, strings.TrimSpace(record.Message + " " + strings.Join(record.Links, " "))})
	}
	return events
}

// remembered returns the events that an object's own status holds.
func remembered(object client.Object) []event {
	events := []event{{time: object.GetCreationTimestamp().Time, what: "created"}}
	var decisions []v1alpha1.Decision
	var grant *view.Grant
	var last []event
	switch o := object.(type) {
	case *v1alpha1.Proposal:
		p := view.Of(o)
		events[0].what, decisions, grant = "proposed by "+p.Spec.Proposer.Username, p.Decisions, p.Grant
		if !p.FinishedAt.IsZero() {
			last = []event{{p.FinishedAt, string(p.Phase), p.Cause.Message}}
		}
	case v1alpha1.Patch:
		p := view.OfPatch(o)
		decisions, grant = p.Decisions, p.Grant
		if !p.LastAppliedAt.IsZero() {
			last = []event{{time: p.LastAppliedAt, what: "last applied"}}
		}
	}
	for _, decision := range decisions {
		events = append(events, event{decision.Time.Time, decided(decision), decision.Reason})
	}
	if grant != nil {
		events = append(events, event{time: grant.IssuedAt, what: "granted by " + grant.ApprovedBy})
	}
	events = append(events, last...)
	// Some of the times are kept in whole seconds only.
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.time.Unix(), b.time.Unix()) })
	return events
}
