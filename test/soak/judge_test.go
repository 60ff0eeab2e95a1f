package soak

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
)

// judge holds the cluster, Slack and GitHub to what each story allows, and returns the cluster's log.
func (w *world) judge(roles []role) []audit.Record {
	records, pulls := w.verifiedLog(), must(w.GitHub.Pulls())
	var patches v1alpha1.ClusterObjectPatchList
	Expect(w.admin.List(ctx, &patches)).To(Succeed())
	for _, r := range roles {
		r.check(records, pulls, patches.Items)
		r.d.checkAnswers()
	}
	return records
}

// verifiedLog returns the records, once the chain has been found whole and signed.
func (w *world) verifiedLog() (records []audit.Record) {
	GinkgoHelper()
	Expect(audit.Verify(ctx, w.admin, must(keys.Load(ctx, w.admin, sandbox.Namespace)))).To(BeNumerically(">", 0))
	for record, err := range audit.Records(ctx, w.admin) {
		Expect(err).NotTo(HaveOccurred())
		records = append(records, record)
	}
	return records
}

func count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

func (r role) check(records []audit.Record, pulls []github.Pull, patches []v1alpha1.ClusterObjectPatch) {
	d, p := r.d, r.d.proposal()
	Expect(d.read()).To(Equal(r.dial), "%s: each write needs a grant, and repairs have a limit", d)
	Expect(p.Status.Phase).To(Equal(r.phase), d.String)
	Expect(p.Status.Decisions).To(HaveLen(len(r.deciders)), d.String)
	Expect(count(patches, func(p v1alpha1.ClusterObjectPatch) bool { return p.Spec.TargetRef.Name == d.name })).To(Equal(r.patches), "patches of %s", d)
	forApproval := func(pull github.Pull) bool {
		return pull.Repository == approvalsRepository && d.mentionedIn(pull.Title+pull.Body)
	}
	asRemedy := func(pull github.Pull) bool {
		return strings.HasPrefix(pull.Repository, d.site.Name+"/") && d.mentionedIn(pull.Title+pull.Body)
	}
	Expect(count(pulls, forApproval)).To(Equal(r.approvalPulls), "pull requests that ask for the approval of %s", d)
	Expect(count(pulls, asRemedy)).To(Equal(r.remedyPulls), "pull requests that bring %s to Git", d)
	Eventually(d.site.Cards).WithArguments(d.key().String()).Should(HaveLen(1), "cards of %s", d)

	var steps []string
	for _, record := range records {
		if record.Proposal != nil && record.Proposal.UID == p.UID || record.Target != nil && record.Target.Name == d.name {
			step := fmt.Sprint(record.Type, "/", record.Stage)
			if record.Type == audit.TypeDecision {
				step += "/" + record.Actor.Username
			}
			steps = append(steps, step)
		}
	}
	for _, user := range r.deciders {
		d.expectDecision(user)
		Expect(steps).To(ContainElement("decision/intent/"+user), d.String)
	}
	log := strings.Join(steps, " ")
	if r.dial.Writes == 0 {
		Expect(log).NotTo(ContainSubstring("write/"), d.String)
		return
	}
	Expect(log).To(MatchRegexp(`decision/outcome.* grant/.* write/intent.* write/outcome`), d.String)
	Expect(strings.Index(log, "grant/")).To(BeNumerically("<", strings.Index(log, "write/")), d.String)
	Expect(strings.Count(log, "repair/outcome")+strings.Count(log, "undo/outcome")).To(BeNumerically(">=", r.dial.Writes-1), "%s: %s", d, log)
}
