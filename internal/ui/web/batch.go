package web

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/batch"
	"github.com/countersign/countersign/internal/view"
)

// batchPage is an independent Proposal, with only the changes that the visitor may see.
type batchPage struct {
	*view.Proposal
	place
	// Rows line up with Changes.
	Rows []*batchRow
	// Typed is the form that was just refused, to fill it in again.
	Typed url.Values
}

// batchOf judges each part by its own policies. It returns errHidden unless the visitor may see one, or proposed or audits the whole.
func batchOf(ctx context.Context, gate *approvals.Gate, who v1alpha1.Identity, whole *v1alpha1.Proposal, parts []*v1alpha1.Proposal) (*batchPage, error) {
	// The stored sum is a moment behind the parts, and the page must not contradict its own rows.
	whole = whole.DeepCopy()
	batch.Gather(whole, parts, "")
	overall, failure := gate.Access(ctx, who, whole)
	seesAll, page := overall.See, &batchPage{}
	page.Proposal = view.Of(whole).Only(func(entry v1alpha1.PartStatus) bool {
		r := &batchRow{who: who}
		if part := parts[entry.Change-1]; part != nil {
			access, err := gate.Access(ctx, who, part)
			if err != nil {
				failure = err
			}
			r.Part = &proposalPage{Proposal: view.Of(part), Access: access, stored: part}
		}
		if !seesAll && (r.Part == nil || !r.Part.Access.See) {
			return false
		}
		page.Rows = append(page.Rows, r)
		return true
	})
	for i, r := range page.Rows {
		r.Change, r.Outcome = page.Changes[i], page.Outcomes[i]
	}
	if failure == nil && len(page.Rows) == 0 && !seesAll {
		failure = errHidden
	}
	return page, failure
}

func (s *Server) showBatch(v *visit, whole *v1alpha1.Proposal) error {
	parts, err := batch.List(v.Context(), v.cluster.gate.Client, whole)
	if err != nil {
		return err
	}
	page, err := batchOf(v.Context(), v.cluster.listGate(), *v.who, whole, parts)
	if err != nil {
		return err
	}
	if v.answersAnother(page.Ref.UID) {
		return s.explainNamesake(v)
	}
	for _, r := range page.Rows {
		if r.Part == nil {
			continue
		}
		patches, err := approvals.PatchesOf(v.Context(), v.cluster.cache, r.Part.stored)
		if err != nil {
			return err
		}
		r.Part.Proposal, r.Part.place, r.Part.Access = view.Of(r.Part.stored, patches...), v.cluster.place(), v.cluster.allowed(r.Part.Access)
	}
	page.place, page.Typed, v.live = v.cluster.place(), v.answer.Typed, &live{Version: v.versionOf(whole), UID: string(whole.UID)}
	return s.render(v, "batch", page.Spec.Title, page)
}

// Lead says what is left for this visitor to do.
func (p *batchPage) Lead() lead {
	l := lead{Headline: p.Headline}
	switch {
	case !p.Open():
	case p.need() == needsDecision:
		l.Next.Words = "Each change is decided alone. Choose those that your decision is for."
	case slices.ContainsFunc(p.Rows, (*batchRow).Voted):
		l.Next.Words = hasVoted
	default:
		l.Next.Words = p.notYours()
	}
	return l
}

// need is the most urgent of its changes' needs.
func (p *batchPage) need() (most need) {
	for _, r := range p.Rows {
		if r.Part == nil {
			continue
		}
		if need := r.Part.need(r.who); need != needsNothing && (most == needsNothing || need < most) {
			most = need
		}
	}
	return most
}

// Address is where the page's form goes.
func (p *batchPage) Address() string { return p.Prefix + proposalPath(p.Ref) }

// The form's choices beside the actions.
const (
	choiceReject     = "Reject"
	choiceBreakGlass = "BreakGlass"
)

// Offers reports whether the visitor has a choice for any of the changes.
func (p *batchPage) Offers(choice string) bool {
	return slices.ContainsFunc(p.Rows, func(r *batchRow) bool { return r.offers(choice) })
}

// Approvals are the ways in which the visitor can approve any of the changes.
func (p *batchPage) Approvals() []v1alpha1.Action {
	return slices.DeleteFunc([]v1alpha1.Action{v1alpha1.ActionKeep, v1alpha1.ActionApply, v1alpha1.ActionApproveAsPullRequest},
		func(action v1alpha1.Action) bool { return !p.Offers(string(action)) })
}

// Recommends reports whether a way of approving is the one to highlight for every change that waits.
func (p *batchPage) Recommends(action v1alpha1.Action) bool {
	return !slices.ContainsFunc(p.Rows, func(r *batchRow) bool {
		return r.Decidable() && r.Part.Open() && (!r.offers(string(action)) || !r.Part.Recommends(action))
	})
}

// Choosable reports whether the page has a checkbox.
func (p *batchPage) Choosable() bool { return slices.ContainsFunc(p.Rows, (*batchRow).Choosable) }

// Chosen reports whether a change was in a form that was refused. An approval is never filled in again, as it may have been refused as stale.
func (p *batchPage) Chosen(number int) bool {
	return p.Typed.Get("choice") == choiceReject && slices.Contains(strings.Fields(p.Typed.Get("change")), strconv.Itoa(number))
}

func (p *batchPage) refills() bool { return p.Choosable() }

// ownerGroup is one owner's rows, with the notes that go for each of them that waits.
type ownerGroup struct {
	Owner string
	Rows  []*batchRow
	Notes []note
	// All has the numbers that the owner's checkbox chooses: the changes that wait for approval or, without any, all that have a checkbox.
	All string
}

// Groups is the table.
func (p *batchPage) Groups() (groups []ownerGroup) {
	for _, places := range p.ByOwner() {
		group := ownerGroup{Owner: p.Changes[places[0]].Owner()}
		var waiting []*batchRow
		for _, i := range places {
			r := p.Rows[i]
			if group.Rows, r.Notes = append(group.Rows, r), r.notes(); r.Part != nil && r.Part.Open() {
				waiting = append(waiting, r)
			}
		}
		group.Notes = takeShared(waiting)
		if group.All = numbers(waiting, (*batchRow).Decidable); group.All == "" {
			group.All = numbers(group.Rows, (*batchRow).Choosable)
		}
		groups = append(groups, group)
	}
	return groups
}

// takeShared takes the notes that several rows all have off them.
func takeShared(rows []*batchRow) (shared []note) {
	if len(rows) < 2 {
		return nil
	}
	for _, n := range rows[0].Notes {
		if !slices.ContainsFunc(rows, func(r *batchRow) bool { return !slices.Contains(r.Notes, n) }) {
			shared = append(shared, n)
		}
	}
	for _, r := range rows {
		r.Notes = slices.DeleteFunc(r.Notes, func(n note) bool { return slices.Contains(shared, n) })
	}
	return shared
}

func numbers(rows []*batchRow, wanted func(*batchRow) bool) string {
	var all []string
	for _, r := range rows {
		if wanted(r) {
			all = append(all, strconv.Itoa(r.Number))
		}
	}
	return strings.Join(all, " ")
}

// chooseChanges turns the table's form into a decision on the changes that are ticked, each with the digest that its row had.
func chooseChanges(form url.Values, request *approvals.Request) {
	request.Action, request.Verdict = v1alpha1.Action(form.Get("choice")), v1alpha1.VerdictApprove
	switch form.Get("choice") {
	case choiceReject:
		request.Action, request.Verdict = v1alpha1.ActionApply, v1alpha1.VerdictReject
	case choiceBreakGlass:
		request.Action, request.BreakGlass = v1alpha1.ActionApply, true
	}
	if !request.BreakGlass {
		request.RevertAfter = ""
	}
	field := "digest"
	if request.Action == v1alpha1.ActionKeep || request.Action == v1alpha1.ActionRevert {
		field = string(request.Action)
	}
	var chosen []int
	for word := range strings.FieldsSeq(strings.Join(form["change"], " ")) {
		number, _ := strconv.Atoi(word) // The gate refuses change 0.
		chosen = append(chosen, number)
	}
	slices.Sort(chosen)
	for _, number := range slices.Compact(chosen) {
		request.Changes = append(request.Changes, approvals.Chosen{Change: number, Digest: form.Get(fmt.Sprint(field, "-", number))})
	}
}
