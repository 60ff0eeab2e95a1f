package remedy

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/text/clip"
)

func (r *round) Pull() *v1.PullRequest { return r.pull }

func (r *round) Set(pull *v1.PullRequest) { r.pull = pull }

func (r *round) Record(ctx context.Context, proof forge.Proof) error {
	for _, m := range r.staying {
		if err := m.journal.store.record(ctx, append(m.intents, pushRecord(m.journal.facts.patch, m.remedy.Order, r.pull, proof))...); err != nil {
			return err
		}
	}
	return nil
}

// Store gives each member the branch and the commit, so that any one of them finds the pull request again.
func (r *round) Store(ctx context.Context) error {
	for _, m := range r.staying {
		if err := m.journal.setFinalizer(ctx, true); err != nil {
			return err
		}
		r.enrol(m, r.pull.Commits[len(r.pull.Commits)-1])
		if err := m.journal.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// enrol notes that a commit holds a member's change.
func (r *round) enrol(m *member, commit string) {
	m.remedy.PullRequest, m.remedy.Batch.Objects = pullrequest.Share(r.pull, m.remedy.PullRequest, commit), int32(len(r.objects))
	// Until the push is through, an earlier commit can still be merged.
	m.remedy.Batch.Adds = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.remedy.Batch.Adds, r.adds))))
}

// noteProof is for a proof that has had its effect.
func (r *round) noteProof(m *member) {
	m.remedy.Ceded, m.remedy.Batch.Contents = cededDigest(m.journal.facts.patch), contentsOf(r.staying)
	m.remedy.Batch.Adds, m.remedy.Batch.LeftOut = r.adds, clip.Text(strings.Join(r.refusedObjects(), " "), fault.MaxMessage)
}
