package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/syncer"
)

const (
	platformRepository = "example/platform"
	// perRound is how many Proposals start with each round of faults.
	perRound = 4
	// underWay bounds the unfinished Proposals. Without it the storm would end long before they do.
	underWay = 24
)

// role is a story with its dial.
type role struct {
	story
	d dial
}

var _ = It("keeps every promise through a storm of kills, restarts and outages", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	roles := cast(random, *proposals)
	DeferCleanup(heal)

	var playing sync.WaitGroup
	stage := make(chan struct{}, underWay)
	rounds := forecast(random, (len(roles)+perRound-1)/perRound)
	for i, round := range rounds {
		for _, r := range roles[i*len(roles)/len(rounds) : (i+1)*len(roles)/len(rounds)] {
			stage <- struct{}{}
			playing.Go(func() {
				defer GinkgoRecover()
				defer func() { <-stage }()
				r.d.propose()
				r.d.await(v1alpha1.PhaseAwaitingApproval)
				Expect(r.d.read()).To(Equal(untouched), r.d.name)
				r.play(r.d)
				r.d.await(r.phase)
			})
		}
		// These pauses wait for nothing: they choose the moment at which a fault strikes, and how long it lasts.
		for _, f := range round {
			time.Sleep(time.Duration(random.Int64N(int64(500 * time.Millisecond))))
			By(f.name)
			f.strike(random)
		}
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
		heal()
		leader()
	}
	playing.Wait()

	By("checking what came of it")
	records := home.verifiedLog()
	pulls := must(home.GitHub.Pulls())
	var patches v1alpha1.ClusterObjectPatchList
	Expect(home.admin.List(ctx, &patches)).To(Succeed())
	for _, r := range roles {
		r.check(records, pulls, patches.Items)
	}
	AddReportEntry("Storm", fmt.Sprintf("%d Proposals, %d faults, %d audit records", len(roles), len(slices.Concat(rounds...)), len(records)))
})

// cast gives out the stories evenly and in a random order, and makes their dials.
func cast(random *rand.Rand, count int) []role {
	roles, inGit := make([]role, count), map[string]string{}
	for i, n := range random.Perm(count) {
		s := stories[n%len(stories)]
		roles[i] = role{s, dial{home, fmt.Sprintf("%s-%04d", s.name, i)}}
		if d := roles[i].d; s.inGit {
			inGit["dials/"+d.name+".yaml"] = d.manifest()
		} else {
			home.newDial(d.name)
		}
	}
	url, _, err := home.GitHub.Commit(platformRepository, inGit)
	Expect(err).NotTo(HaveOccurred())
	owner := gitops.Object(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: flux-system, name: dials},
  spec: {sourceRef: {kind: GitRepository, name: platform}, path: ./dials, prune: true, interval: 10m}}`)
	source := gitops.Object(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: flux-system, name: platform},
  spec: {ref: {branch: main}, interval: 10m}}`, "/spec/url", url)
	for _, object := range []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "flux-system"}}, source, owner} {
		Expect(home.admin.Create(ctx, object)).To(Succeed())
	}
	Expect(syncer.Syncer{Client: home.admin, GitHub: home.GitHub}.Sync(ctx, client.ObjectKeyFromObject(owner))).To(Succeed())
	return roles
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
	Expect(d.read()).To(Equal(r.dial), "%s: each write needs a grant, and repairs have a limit", d.name)
	Expect(p.Status.Phase).To(Equal(r.phase), d.name)
	Expect(p.Status.Decisions).To(HaveLen(len(r.deciders)), d.name)
	Expect(count(patches, func(p v1alpha1.ClusterObjectPatch) bool { return p.Spec.TargetRef.Name == d.name })).To(Equal(r.patches), "patches of %s", d.name)
	for repository, want := range map[string]int{approvalsRepository: r.approvalPulls, platformRepository: r.remedyPulls} {
		Expect(count(pulls, func(pull github.Pull) bool {
			return pull.Repository == repository && d.mentionedIn(pull.Title+pull.Body)
		})).To(Equal(want), "pull requests of %s in %s", d.name, repository)
	}
	Eventually(d.Slack.Cards).WithArguments(d.key().String()).Should(HaveLen(1), "cards of %s", d.name)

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
		Expect(steps).To(ContainElement("decision/intent/"+user), d.name)
	}
	log := strings.Join(steps, " ")
	if r.dial.Writes == 0 {
		Expect(log).NotTo(ContainSubstring("write/"), d.name)
		return
	}
	Expect(log).To(MatchRegexp(`decision/outcome.* grant/.* write/intent.* write/outcome`), d.name)
	Expect(strings.Index(log, "grant/")).To(BeNumerically("<", strings.Index(log, "write/")), d.name)
	Expect(strings.Count(log, "repair/outcome")).To(BeNumerically(">=", r.dial.Writes-1), "%s: %s", d.name, log)
}
