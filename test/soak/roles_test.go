package soak

import (
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/syncer"
)

// role is a story with its dial.
type role struct {
	story
	d dial
}

// cast gives out the stories evenly and in a random order, and makes their dials. A name tells only the policy, so
// clusters share names between different stories.
func (w *world) cast(random *rand.Rand, count int) []role {
	roles, inGit := make([]role, count), []dial{}
	for i, n := range random.Perm(count) {
		s := stories[n%len(stories)]
		policy, _, _ := strings.Cut(s.name, "-")
		roles[i] = role{s, dial{w, fmt.Sprintf("%s-%04d", policy, i)}}
		if d := roles[i].d; s.inGit {
			inGit = append(inGit, d)
		} else {
			w.newDial(d.name)
		}
	}
	w.underFlux("platform", inGit...)
	return roles
}

// underFlux makes dials by syncing them from a repository of their own.
func (w *world) underFlux(name string, dials ...dial) {
	GinkgoHelper()
	files := map[string]string{}
	for _, d := range dials {
		files["dials/"+d.name+".yaml"] = d.manifest()
	}
	url, _, err := w.GitHub.Commit(w.site.Name+"/"+name, files)
	Expect(err).NotTo(HaveOccurred())
	owner := gitops.Object(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: flux-system},
  spec: {sourceRef: {kind: GitRepository}, path: ./dials, prune: true, interval: 10m}}`, "/metadata/name", name, "/spec/sourceRef/name", name)
	source := gitops.Object(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: flux-system},
  spec: {ref: {branch: main}, interval: 10m}}`, "/metadata/name", name, "/spec/url", url)
	for _, object := range []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "flux-system"}}, source, owner} {
		Expect(client.IgnoreAlreadyExists(w.admin.Create(ctx, object))).To(Succeed())
	}
	Expect(syncer.Syncer{Client: w.admin, GitHub: w.GitHub}.Sync(ctx, client.ObjectKeyFromObject(owner))).To(Succeed())
}

func (r role) perform() {
	r.d.proposeFor(r.revertAfter)
	r.d.await(v1alpha1.PhaseAwaitingApproval)
	Expect(r.d.read()).To(Equal(untouched), r.d.String)
	r.play(r.d)
	r.d.await(r.phase)
}
