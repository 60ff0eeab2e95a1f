package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
)

const pageSize = 50

// section is one page of a list.
type section struct {
	Heading, Empty string
	Rows           []row
	// Previous and Next are the addresses of the neighbouring pages, if any.
	Previous, Next string
}

// row is a Proposal or a patch in a list.
type row struct {
	Path, Title, Summary, State, Tone, Note string
	Time                                    time.Time
}

func (s *Server) inbox(v *visit) error {
	waiting, err := s.proposalSection(v, func(p *v1alpha1.Proposal) bool { return view.Of(p).Waiting() })
	if err != nil {
		return err
	}
	waiting.Heading, waiting.Empty = "Waiting for a decision", "Nothing that your policies cover is waiting."
	conflicts, err := s.patchSection(v, "patches", func(p v1alpha1.Patch) bool { return view.OfPatch(p).NeedsRemedy() })
	if err != nil {
		return err
	}
	conflicts.Heading, conflicts.Empty = "Waiting for a GitOps remedy", "No patch needs a remedy."
	overdue, err := s.patchSection(v, "undos", func(p v1alpha1.Patch) bool { return view.OfPatch(p).UndoIncomplete() })
	if err != nil {
		return err
	}
	sections := []section{waiting, conflicts}
	if overdue.Heading = "Not undone, although that is due"; len(overdue.Rows) > 0 {
		sections = slices.Insert(sections, 0, overdue)
	}
	return s.render(v, "list", "Inbox", sections)
}

func (s *Server) proposals(v *visit) error {
	all, err := s.proposalSection(v, func(*v1alpha1.Proposal) bool { return true })
	if err != nil {
		return err
	}
	all.Empty = "Your policies cover no Proposal."
	return s.render(v, "list", "Proposals", []section{all})
}

func (s *Server) patches(v *visit) error {
	all, err := s.patchSection(v, "patches", func(v1alpha1.Patch) bool { return true })
	if err != nil {
		return err
	}
	all.Empty = "Your policies cover no approved patch."
	return s.render(v, "list", "Patches", []section{all})
}

// listGate answers from cached policies, because a list asks once for each row.
func (s *Server) listGate() *approvals.Gate {
	return &approvals.Gate{Auditors: s.Gate.Auditors, Policies: approvals.Policies{Reader: s.Cache, Protected: s.Gate.Policies.Protected}}
}

func (s *Server) proposalSection(v *visit, wanted func(*v1alpha1.Proposal) bool) (section, error) {
	var list v1alpha1.ProposalList
	if err := s.Cache.List(v.Context(), &list, client.UnsafeDisableDeepCopy); err != nil {
		return section{}, fmt.Errorf("listing Proposals: %w", err)
	}
	var proposals []*v1alpha1.Proposal
	for i := range list.Items {
		if wanted(&list.Items[i]) {
			proposals = append(proposals, &list.Items[i])
		}
	}
	gate := s.listGate()
	access := func(p *v1alpha1.Proposal) (approvals.Access, error) { return gate.Access(v.Context(), *v.who, p) }
	return pageOf(v, "proposals", proposals, access, func(p *v1alpha1.Proposal) row { return proposalRow(view.Of(p), *v.who) })
}

func (s *Server) patchSection(v *visit, parameter string, wanted func(v1alpha1.Patch) bool) (section, error) {
	var cluster v1alpha1.ClusterObjectPatchList
	var namespaced v1alpha1.ObjectPatchList
	for _, list := range []client.ObjectList{&cluster, &namespaced} {
		if err := s.Cache.List(v.Context(), list, client.UnsafeDisableDeepCopy); err != nil {
			return section{}, fmt.Errorf("listing patches: %w", err)
		}
	}
	var patches []v1alpha1.Patch
	for i := range cluster.Items {
		patches = append(patches, &cluster.Items[i])
	}
	for i := range namespaced.Items {
		patches = append(patches, &namespaced.Items[i])
	}
	patches = slices.DeleteFunc(patches, func(p v1alpha1.Patch) bool { return !wanted(p) })
	gate := s.listGate()
	access := func(p v1alpha1.Patch) (approvals.Access, error) { return gate.PatchAccess(v.Context(), *v.who, p) }
	return pageOf(v, parameter, patches, access, func(p v1alpha1.Patch) row { return patchRow(view.OfPatch(p)) })
}

// pageOf returns the page that the query parameter asks for, newest first, of the objects that the visitor may see.
func pageOf[T client.Object](v *visit, parameter string, objects []T, access func(T) (approvals.Access, error), describe func(T) row) (section, error) {
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetUID(), b.GetUID()))
	})
	from, _ := strconv.Atoi(v.Form.Get(parameter))
	from = min(max(from, 0), len(objects))
	address := func(from int) string { return "?" + url.Values{parameter: {strconv.Itoa(from)}}.Encode() }
	var page section
	if from > 0 {
		page.Previous = address(max(0, from-pageSize))
	}
	seen := 0
	for _, object := range objects {
		if allowed, err := access(object); err != nil {
			return section{}, err
		} else if !allowed.See {
			continue
		}
		if seen++; seen > from+pageSize {
			page.Next = address(from + pageSize)
			break
		} else if seen > from {
			page.Rows = append(page.Rows, describe(object))
		}
	}
	return page, nil
}

func proposalRow(p *view.Proposal, who v1alpha1.Identity) row {
	r := row{
		Path: proposalPath(p.Ref), Title: p.Spec.Title, State: words(p.Phase), Tone: tone(p.Phase), Time: p.CreatedAt,
		Summary: "by " + p.Spec.Proposer.Username,
	}
	if previews := p.Changes; len(previews) == 1 {
		r.Summary = fmt.Sprintf("%s, %s", previews[0].Target, r.Summary)
	} else if len(previews) > 1 {
		r.Summary = fmt.Sprintf("%s and %d more, %s", previews[0].Target, len(previews)-1, r.Summary)
	}
	if review := p.Review; p.Waiting() {
		yours := ""
		if slices.ContainsFunc(review.Approvers, who.Is) {
			yours = ", yours included"
		}
		r.Note = fmt.Sprintf("%d of %d approvals%s · expires %s", len(review.Approvers), review.Required, yours, relative(review.ExpiresAt))
	}
	return r
}

func patchRow(p *view.Patch) row {
	r := row{Path: patchPath(p.Ref), Title: p.Target.String(), Summary: p.Cause.Message, State: words(p.State), Tone: tone(p.State), Time: p.CreatedAt}
	if p.GitOps.OwnerName != "" {
		r.Note = "Managed by " + p.GitOps.OwnerName
		if p.Confirmation(v1alpha1.ActionPullRequest) != nil {
			r.Note += " · its pull request waits for a confirmation"
		}
	}
	return r
}
