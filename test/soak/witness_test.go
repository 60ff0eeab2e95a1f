package soak

import (
	"slices"
	"strconv"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// witness has seen every version of a cluster's dials, Proposals and patches. One etcd holds all three, so their
// resourceVersions say what came first. It does not outlast a restart of the API server.
type witness struct {
	mu   sync.Mutex
	seen map[string][]sighting
}

// sighting is one version of a dial, of its Proposal or of its patch.
type sighting struct {
	version   uint64
	dial      *reading
	approvals int
	granted   bool
}

func (w *world) witness() *witness {
	GinkgoHelper()
	t := &witness{seen: map[string][]sighting{}}
	for _, list := range []client.ObjectList{dialList(), &v1alpha1.ProposalList{}, &v1alpha1.ClusterObjectPatchList{}} {
		watch := must(w.site.Cluster.Client.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}))
		DeferCleanup(watch.Stop)
		go func() {
			for event := range watch.ResultChan() {
				if object, ok := event.Object.(client.Object); ok {
					t.note(object)
				}
			}
		}()
	}
	return t
}

func (t *witness) note(object client.Object) {
	name, s := object.GetName(), sighting{}
	s.version, _ = strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	switch o := object.(type) {
	case *unstructured.Unstructured:
		s.dial = new(readingOf(o))
	case *v1alpha1.Proposal:
		s.approvals = count(o.Status.Decisions, func(d v1alpha1.Decision) bool { return d.Verdict == v1alpha1.VerdictApprove })
	case *v1alpha1.ClusterObjectPatch:
		name, s.granted = o.Spec.TargetRef.Name, o.Status.Grant != nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen[name] = append(t.seen[name], s)
}

// first returns the version of the earliest sighting that matches, or 0.
func (t *witness) first(d dial, matches func(sighting) bool) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.seen[d.name], matches); i >= 0 {
		return t.seen[d.name][i].version
	}
	return 0
}

// check requires that the approvals were stored before the grant, and that before the first write.
func (t *witness) check(r role) {
	await := func(what string, matches func(sighting) bool) uint64 {
		Eventually(t.first).WithArguments(r.d, matches).ShouldNot(BeZero(), "%s of %s", what, r.d)
		return t.first(r.d, matches)
	}
	await("the last version", func(s sighting) bool { return s.dial != nil && *s.dial == r.dial })
	if r.dial.Writes == 0 {
		return
	}
	approved := await("the approvals", func(s sighting) bool { return s.approvals == len(r.deciders) })
	granted := await("the grant", func(s sighting) bool { return s.granted })
	written := await("the approved write", func(s sighting) bool { return s.dial != nil && *s.dial == raised })
	Expect(granted).To(And(BeNumerically(">", approved), BeNumerically("<", written)), r.d.String)
}
