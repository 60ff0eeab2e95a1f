//go:build interop

package interop

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
)

// Each run of a hook makes a Job of a new name.
const hook = `apiVersion: batch/v1
kind: Job
metadata:
  generateName: hook-
  annotations: {argocd.argoproj.io/hook: PHASE}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: "hook:1"}]}}}
`

func manageWithHooks(s *scene) {
	GinkgoHelper()
	s.commit(files{
		"app/before.yaml": strings.NewReplacer("hook-", "migrate-", "PHASE", "PreSync").Replace(hook),
		"app/after.yaml":  strings.NewReplacer("hook-", "smoke-", "PHASE", "PostSync").Replace(hook),
	})
	running, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	go wait.UntilWithContext(running, s.finishWorkloads, 500*time.Millisecond)
	argo.manage(s, "app")
	Eventually(s.hookRuns).Should(Equal(2))
}

// finishWorkloads reports what the controller manager would, since a sync waits for it. What fails is tried in the next round.
func (s *scene) finishWorkloads(ctx context.Context) {
	var jobs batchv1.JobList
	_ = admin.List(ctx, &jobs, client.InNamespace(s.name))
	for _, job := range jobs.Items {
		if job.Status.Succeeded == 0 && !s.slowHooks.Load() {
			now := metav1.Now()
			job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
				{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
			}}
			_ = admin.Status().Update(ctx, &job)
		}
	}
	var web appsv1.Deployment
	if admin.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "web"}, &web) == nil && web.Status.ObservedGeneration != web.Generation {
		n := *web.Spec.Replicas
		web.Status = appsv1.DeploymentStatus{ObservedGeneration: web.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
		_ = admin.Status().Update(ctx, &web)
	}
}

func (s *scene) hookRuns() int {
	GinkgoHelper()
	var jobs batchv1.JobList
	Expect(admin.List(ctx, &jobs, client.InNamespace(s.name))).To(Succeed())
	return len(jobs.Items)
}

func argoHooks() {
	keeps(argo, manageWithHooks)

	It("finishes the sync of an older commit under the hold, though the merge has overtaken it", Label("keep"), func() {
		s := newScene()
		manageWithHooks(s)
		c, w := held(argo, s)
		s.slowHooks.Store(true)
		s.edit(webFile, "replicas: 2", "replicas: 3")
		Eventually(s.hookRuns).Should(Equal(3))
		s.merge(github.Squash)
		c.awaitRemedy(v1.RemedyMerged)
		Eventually(field(s.owner, argo.revision)).Should(Equal(s.head()))
		// A hand-over that went by that report alone would come in this time.
		Consistently(s.live("/spec/replicas"), 15*time.Second).Should(Equal("2"))

		s.slowHooks.Store(false)
		Eventually(s.live("/spec/replicas")).Should(Equal("3"))
		c.awaitReady(v1.ReasonHandedOver)
		Expect(w.rollouts("web")).To(HaveExactElements("750m"))
	})

	It("finishes the sync of an older commit under the hold, though a newer value has overtaken it", Label("keep"), func() {
		s := newScene()
		manageWithHooks(s)
		c, w := held(argo, s)
		s.slowHooks.Store(true)
		s.edit(webFile, "replicas: 2", "replicas: 3")
		Eventually(s.hookRuns).Should(Equal(3))
		s.edit(webFile, "cpu: 100m", "cpu: 500m")
		c.awaitReady(v1.ReasonSourceChanged)
		Eventually(field(s.owner, argo.revision)).Should(Equal(s.head()))
		Consistently(s.live("/spec/replicas"), 5*time.Second).Should(Equal("2"))

		s.slowHooks.Store(false)
		c.awaitHold(v1.HoldEnded)
		Eventually(w.rollouts).WithArguments("web").Should(HaveExactElements("750m", "500m"))
	})

	It("runs them for any commit during a hold, but neither to heal nor for the merge", Label("keep"), func() {
		s := newScene()
		manageWithHooks(s)
		c, w := held(argo, s)
		Expect(s.hookRuns()).To(Equal(2))

		s.commit(files{"README.md": "Outside the Application's folder.\n"})
		Eventually(s.hookRuns).Should(Equal(4))
		w.awaitHealing(argo, 3, "web")

		s.merge(github.Squash)
		c.awaitReady(v1.ReasonHandedOver)
		Eventually(field(s.owner, "/status/sync/status")).Should(Equal("Synced"))
		Expect(s.hookRuns()).To(Equal(4))
		Expect(w.rollouts("web")).To(HaveExactElements("750m"))
	})
}
