package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// Undoes reports whether the request is about undoing what a Proposal has made: all of it, or one created object.
func (r Request) Undoes() bool {
	return r.Proposal != nil && (r.Action == v1alpha1.ActionRevert || r.Action == v1alpha1.ActionDelete)
}

func (g *Gate) decideUndo(ctx context.Context, req Request) (Result, error) {
	p, err := g.readProposal(ctx, req)
	if err != nil {
		return Result{}, err
	}
	if standing.Independent(p) {
		return Result{}, errNameChanges
	}
	patches, err := PatchesOf(ctx, g.Client, p)
	if err != nil {
		return Result{}, err
	}
	parts := UndoParts(p, patches)
	named := slices.IndexFunc(parts, func(part UndoPart) bool { return part.Patch == nil && part.Digest != "" && part.Digest == req.Digest })
	switch {
	case len(parts) == 0:
		return Result{}, Refuse(ReasonNotOffered, "This Proposal has not ended, or has changed nothing.")
	case req.Action == v1alpha1.ActionRevert && req.Digest == UndoDigest(p, parts):
		return g.undoAll(ctx, req, parts)
	case req.Action == v1alpha1.ActionRevert || named < 0:
		return Result{}, errUndoStale
	case parts[named].Obstacle != "":
		return Result{}, Refuse(ReasonNotOffered, "%s: %s", parts[named].Target, parts[named].Obstacle)
	}
	return g.decideDeletion(ctx, req, parts[named])
}

var errUndoStale = Refuse(ReasonStale, "What there is to undo has changed since you saw it, so nothing was counted. Look again and decide again.")

// undoAll is one decision on each change, last first, each judged and stored as if it were made alone.
func (g *Gate) undoAll(ctx context.Context, req Request, parts []UndoPart) (Result, error) {
	answers := make([]answer, len(parts))
	unjudged, patchStays := false, false
	for i, part := range slices.Backward(parts) {
		answers[i] = answer{target: part.Target, text: part.Obstacle}
		switch {
		case part.Obstacle != "":
			continue
		case part.Takes != "":
			answers[i].text = "It stays, as " + part.Takes + " could go with it. Only a vote to delete it alone does that."
			continue
		case patchStays && part.Patch == nil:
			answers[i].text = "It stays, as a patch that may need it was not undone."
			continue
		}
		result, err := g.undoPart(ctx, req, part)
		patchStays = patchStays || err != nil && part.Patch != nil
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			answers[i].text, answers[i].refusal = "Not counted. "+refusal.Message, refusal
		} else if err != nil {
			log.FromContext(ctx).Error(err, "undoing a change", "proposal", req.Proposal.Key(), "change", part.Change)
			answers[i].text, unjudged = "A passing fault came between. Choose the undo again.", true
		} else {
			answers[i].text, answers[i].counted, answers[i].waits = result.Message, true, !result.Quorum
		}
	}
	result, refusal := sumUp(answers)
	switch {
	case result.Message == "" && unjudged:
		return Result{}, fmt.Errorf("no change of Proposal %s could be judged", req.Proposal.Key())
	case result.Message == "":
		return Result{}, refusal
	case refusal != nil:
		g.recordRefusal(ctx, req, refusal)
	}
	return result, nil
}

func (g *Gate) undoPart(ctx context.Context, req Request, part UndoPart) (result Result, err error) {
	req.Digest = part.Digest
	if part.Patch != nil {
		req.Proposal, req.Patch = nil, part.Patch
	}
	err = status.Retry(status.Patient, func() (err error) {
		if part.Patch != nil {
			result, err = g.decidePatch(ctx, req)
		} else {
			result, err = g.decideDeletion(ctx, req, part)
		}
		return err
	})
	return result, err
}

// answer is what came of one change in an undo of the whole.
type answer struct {
	target         v1alpha1.ObjectRef
	text           string
	counted, waits bool
	refusal        *Refusal
}

// sumUp returns a result if anything was counted, and a refusal if nothing was or a part was refused.
func sumUp(answers []answer) (result Result, refusal *Refusal) {
	counted, waits := 0, false
	for _, a := range answers {
		if a.counted {
			counted, waits = counted+1, waits || a.waits
		}
		if a.refusal != nil {
			refusal = &Refusal{Reason: a.refusal.Reason, Message: account(answers)}
		}
	}
	if counted > 0 {
		result = Result{Message: fmt.Sprintf("Your undo counts for %d of %d changes. %s", counted, len(answers), account(answers)), Quorum: !waits}
	} else if refusal == nil {
		refusal = &Refusal{Reason: ReasonNotOffered, Message: "Nothing is left that this undoes. " + account(answers)}
	}
	return result, refusal
}

// account says each answer once, and fits into a chat message.
func account(answers []answer) string {
	const maxNames, maxAnswers = 3, 6
	var texts, lines []string
	names := map[string][]string{}
	for _, a := range answers {
		if names[a.text] == nil {
			texts = append(texts, a.text)
		}
		names[a.text] = append(names[a.text], a.target.String())
	}
	for i, text := range texts {
		if i == maxAnswers {
			lines = append(lines, "The review page shows where the other changes stand.")
			break
		}
		named := strings.Join(names[text][:min(len(names[text]), maxNames)], ", ")
		if more := len(names[text]) - maxNames; more > 0 {
			named += fmt.Sprintf(" and %d more", more)
		}
		lines = append(lines, named+": "+text)
	}
	return strings.Join(lines, " ")
}
