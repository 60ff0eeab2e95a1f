package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

var (
	web      = v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}
	replicas = []v1alpha1.FieldChange{{Path: "/spec/replicas", Before: "2", After: "3"}}
	began    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

type log = []audit.Record

func ofProposal(kind audit.Type, stage audit.Stage, result, message string) audit.Record {
	return audit.Record{Type: kind, Stage: stage, Result: result, Message: message, Digest: "seen", Target: &web, Proposal: &v1alpha1.ProposalRef{Name: "grow", UID: "p"}}
}

func ofPatch(kind audit.Type, stage audit.Stage, result, message string, fields ...v1alpha1.FieldChange) log {
	r := ofProposal(kind, stage, result, message)
	r.Patch, r.Fields = &v1alpha1.PatchRef{Name: "grow-0", UID: "x"}, fields
	return log{r}
}

func voted(name, result, reason string) log {
	r := ofProposal(audit.TypeDecision, audit.Outcome, result, reason)
	r.Actor = &audit.Actor{Username: name}
	return log{r}
}

func previewed() log {
	proposed, preview := ofProposal(audit.TypeProposal, "", "Proposed", "Grow\n\nIt is busy."), ofProposal(audit.TypePreview, "", "Drawn", "")
	proposed.Actor, preview.Fields = &audit.Actor{Username: "agent"}, replicas
	return log{proposed, preview}
}

func granted() log {
	return slices.Concat(previewed(), voted("ann", "Approve", ""), ofPatch(audit.TypeGrant, "", "Apply", "Approved by ann. Drift is not repaired.", replicas...))
}

func wrote(result string) log {
	return slices.Concat(ofPatch(audit.TypeWrite, audit.Intent, "", ""), ofPatch(audit.TypeWrite, audit.Outcome, result, ""))
}

func finished(phase string) log { return log{ofProposal(audit.TypeProposal, audit.Outcome, phase, "")} }

func retired(reason string) log { return ofPatch(audit.TypeGrant, audit.Outcome, reason, "") }

// order is a decision on the patch, and the states that its pull request goes through.
func order(action string, states ...string) log {
	records := ofPatch(audit.TypeDecision, audit.Outcome, action, "")
	for _, state := range states {
		state, message, _ := strings.Cut(state, ": ")
		r := ofPatch(audit.TypeRemedy, audit.Outcome, state, message)[0]
		if r.Links = []string{"https://git.example/" + action}; state == "Merged" {
			r.Type, r.MergedBy = audit.TypeMerge, "merger-of-"+action
		}
		records = append(records, r)
	}
	for i := range records {
		records[i].Digest = action
	}
	return records
}

// edited is the same for a later Proposal about the same patch.
func edited(parts ...log) log {
	records := slices.Concat(parts...)
	for i := range records {
		records[i].Proposal, records[i].Digest = &v1alpha1.ProposalRef{Name: "again", UID: "q"}, "edited"
	}
	return records
}

func fold(target string, parts ...log) *Fold {
	f := Of(target)
	for i, r := range slices.Concat(parts...) {
		r.Time = began.Add(time.Duration(i) * time.Minute)
		f.Add(r)
	}
	return f
}

func rows(parts ...log) []Row { return fold("deployment/web", parts...).Rows(time.Time{}) }

func TestHowAChangeEnded(t *testing.T) {
	var (
		applied    = slices.Concat(granted(), wrote("Applied"), finished("Applied"))
		restored   = ofPatch(audit.TypeUndo, audit.Outcome, "Reverted", "Restored.", replicas...)
		undone     = slices.Concat(restored, retired("Reverted"))
		merged     = order("PullRequest", "Open", "Merged")
		handedOver = slices.Concat(applied, merged, ofPatch(audit.TypeMerge, "", "HandedOver", ""), retired("HandedOver"))
		deleted    = ofPatch(audit.TypeGrant, "", "Deleted", "")
		drifted    = ofPatch(audit.TypeDrift, "", "Drifted", "")
		repaired   = ofPatch(audit.TypeRepair, audit.Outcome, "Applied", "")
		created    = append(previewed(), ofProposal(audit.TypeWrite, audit.Outcome, "Created", ""))
		deletion   = func(result string) log { return log{ofProposal(audit.TypeUndo, audit.Outcome, result, "")} }
		counted    = func(result string, last time.Time) log {
			records := ofPatch(audit.TypeDrift, "", result, "")
			records[0].Repeats = &audit.Repeats{Result: "Drifted", Last: last}
			return records
		}
	)
	for name, c := range map[string]struct {
		parts []log
		want  []State
	}{
		"waiting":                    {[]log{previewed()}, []State{NotYet}},
		"refused unread":             {[]log{previewed()[:1], finished("Refused")}, []State{"Refused"}},
		"rejected":                   {[]log{previewed(), voted("ann", "Reject", ""), finished("Rejected")}, []State{"Rejected"}},
		"withdrawn":                  {[]log{previewed(), {ofProposal(audit.TypeProposal, "", "Withdrawn", "")}}, []State{"Withdrawn"}},
		"granted":                    {[]log{granted()}, []State{NotYet}},
		"killed in the write":        {[]log{granted(), wrote("")[:1]}, []State{Unknown}},
		"failed, and deleted":        {[]log{granted(), wrote("LivePatchRejected"), finished("Failed"), deleted}, []State{Failed}},
		"failed, then reapplied":     {[]log{granted(), wrote("LivePatchRejected"), finished("Failed"), wrote("Applied")}, []State{Applied}},
		"a later change failed":      {[]log{granted(), wrote("Applied"), finished("Failed")}, []State{Applied}},
		"the second of two failed":   {[]log{previewed(), previewed()[1:], granted()[2:], wrote("Applied"), finished("Failed")}, []State{Applied, Failed}},
		"kept in part":               {[]log{granted(), ofPatch(audit.TypeWrite, audit.Outcome, "PatchNotApplied", "", replicas...)}, []State{AppliedInPart}},
		"void, then rejected":        {[]log{granted(), retired("Voided"), deleted, finished("Rejected")}, []State{"Rejected"}},
		"drifted":                    {[]log{applied, drifted}, []State{Drifted}},
		"repaired":                   {[]log{applied, drifted, repaired}, []State{Applied}},
		"out of repairs":             {[]log{applied, ofPatch(audit.TypeRepair, audit.Outcome, "DriftRetryLimitExceeded", "")}, []State{Drifted}},
		"drift that is only counted": {[]log{applied, counted("Counting", time.Time{})}, []State{Drifted}},
		"counted before a repair":    {[]log{applied, repaired, counted("Counted", began)}, []State{Applied}},
		"counted after a repair":     {[]log{applied, repaired, counted("Counted", began.Add(time.Hour))}, []State{Drifted}},
		"undone, and deleted":        {[]log{applied, undone, deleted}, []State{Undone}},
		"nothing to restore":         {[]log{applied, ofPatch(audit.TypeUndo, audit.Outcome, "Reverted", ""), retired("Reverted")}, []State{NothingUndone}},
		"an undo that is refused":    {[]log{applied, ofPatch(audit.TypeUndo, audit.Outcome, "UndoIncomplete", "")}, []State{UndoIncomplete}},
		"superseded":                 {[]log{applied, retired("Superseded"), deleted}, []State{Superseded}},
		"taken over in part":         {[]log{applied, retired("TakenOver")}, []State{Applied}},
		"deleted in force":           {[]log{applied, deleted}, []State{Deleted}},
		"Git moved on":               {[]log{applied, ofPatch(audit.TypeRemedy, "", "SourceChanged", ""), order("PullRequest", "Closed")}, []State{GitMovedOn}},
		"a closed pull request":      {[]log{applied, order("PullRequest", "Open", "Closed")}, []State{Applied}},
		"a merged ignore rule":       {[]log{applied, order("IgnoreRule", "Open", "Merged")}, []State{Applied}},
		"merged":                     {[]log{applied, merged, drifted}, []State{Merged}},
		"a merge that is taken back": {[]log{applied, order("PullRequest", "Open", "Merged", "Closed")}, []State{Applied}},
		"only a pull request":        {[]log{granted(), order("ApproveAsPullRequest", "Open")}, []State{AwaitingMerge}},
		"only a closed one":          {[]log{granted(), order("ApproveAsPullRequest", "Open", "Closed"), finished("Failed")}, []State{NotApplied}},
		"handed over, and deleted":   {[]log{handedOver, deleted}, []State{HandedOver}},
		"merged despite an undo":     {[]log{applied, undone, merged}, []State{StillInGit}},
		"an undo awaits its merge":   {[]log{handedOver, order("Revert", "Open")}, []State{UndoWaits}},
		"with the old values live":   {[]log{handedOver, order("Revert", "Open"), restored}, []State{StillInGit}},
		"that undo is closed":        {[]log{handedOver, order("Revert", "Open"), restored, order("Revert", "Closed")}, []State{UndoGivenUp}},
		"that undo is merged":        {[]log{handedOver, order("Revert", "Failed"), order("Revert", "Open", "Merged"), deleted}, []State{UndoneInGit}},
		"edited":                     {[]log{applied, edited(applied)}, []State{Superseded, Applied}},
		"edited, not yet approved":   {[]log{applied, edited(previewed())}, []State{Applied, NotYet}},
		"the earlier one is undone":  {[]log{applied, edited(granted(), restored)}, []State{Undone, NotYet}},
		"the later one is undone":    {[]log{applied, edited(applied, undone)}, []State{Superseded, Undone}},
		"a new object is deleted":    {[]log{created, deletion("Deleting"), deletion("Deleted")}, []State{Undone}},
		"a finalizer keeps it":       {[]log{created, deletion("Deleting")}, []State{UndoIncomplete}},
		"its deletion is refused":    {[]log{created, deletion("Refused")}, []State{Created}},
		"only its deletion is left":  {[]log{deleted}, nil},
	} {
		var got []State
		for _, row := range rows(c.parts...) {
			got = append(got, row.End.State)
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestARowSaysWhoAndWhy(t *testing.T) {
	g := NewWithT(t)
	old := order("Revert", "Open", "Merged")
	old[2].MergedBy = ""
	got := rows(previewed(), voted("eve", "Refused", ""), voted("bob", "Approve", ""), voted("bob", "Withdraw", ""), voted("n", "Approve", ""),
		voted("Jo Q. Public", "Approve", "Fine."), voted("ann", "Keep", ""), ofPatch(audit.TypeGrant, "", "Apply", "Approved by Jo Q. Public, ann. Terms.", replicas...),
		order("IgnoreRule", "Open", "Merged: Git already declares this."), order("PullRequest", "Open", "Merged"), old)
	g.Expect(got).To(HaveLen(1))
	row := got[0]
	g.Expect([]any{row.Time, row.Fields, row.Proposer.Username, row.Title, row.Rationale}).To(Equal([]any{began, replicas, "agent", "Grow", "It is busy."}))
	g.Expect(row.Approvers).To(Equal([]Approver{{"Jo Q. Public", "Fine."}, {"ann", ""}}))
	var pulls []string
	for _, pull := range row.PullRequests {
		pulls = append(pulls, fmt.Sprint(pull.For, ": ", pull.Status()))
	}
	g.Expect(pulls).To(Equal([]string{"ignore rule: closed", "change: merged by merger-of-PullRequest", "undo: merged, by whom is not recorded"}))

	g.Expect(rows(previewed(), voted("ann", "Approve", ""), finished("Expired"))[0].Approvers).To(BeEmpty(), "a vote is no quorum")
	g.Expect(rows(granted(), retired("Voided"), finished("Rejected"))[0].Approvers).To(BeEmpty(), "the approval is void")
	g.Expect(rows(granted()[3:])[0].Approvers).To(Equal([]Approver{{Name: "ann"}}), "the decision is pruned")
	g.Expect(rows(previewed(), voted("bob", "Approve", ""), voted("ann", "BreakGlass", "Down"), granted()[3:])[0]).To(
		And(HaveField("BreakGlass", true), HaveField("Approvers", []Approver{{"ann", "Down"}})))
}

func TestANewObjectAndATrustedPatch(t *testing.T) {
	g := NewWithT(t)
	g.Expect(rows(previewed(), voted("ann", "Approve", ""), log{ofProposal(audit.TypeWrite, audit.Intent, "", ""), ofProposal(audit.TypeWrite, audit.Outcome, "Created", "")})).To(
		ConsistOf(And(HaveField("Creates", true), HaveField("End.State", Created), HaveField("Approvers", []Approver{{Name: "ann"}}))))

	trusted := slices.Concat(ofPatch(audit.TypeGrant, "", "Trusted", "Granted."), ofPatch(audit.TypeWrite, audit.Outcome, "Applied", "", replicas...))
	trusted[0].Actor, trusted[0].Proposal, trusted[1].Proposal = &audit.Actor{Username: "ops"}, nil, nil
	g.Expect(rows(trusted)).To(ConsistOf(And(HaveField("Trusted", true), HaveField("Proposer.Username", "ops"), HaveField("Fields", replicas), HaveField("Approvers", BeEmpty()))))
}

func TestOtherObjectsAreNotKept(t *testing.T) {
	g, f := NewWithT(t), fold("deployment/shop/web", granted())
	for i := range 100 {
		for _, r := range granted() {
			r.Target, r.Proposal = &v1alpha1.ObjectRef{Kind: "Deployment", Namespace: "other", Name: "web"}, &v1alpha1.ProposalRef{UID: types.UID(fmt.Sprint(i))}
			f.Add(r)
		}
	}
	g.Expect([]int{len(f.proposals), len(f.patches), len(f.Rows(began)), len(f.Rows(began.Add(time.Hour)))}).To(Equal([]int{1, 1, 1, 0}))
}
