package health

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

var changed = time.Date(2030, 1, 1, 12, 0, 0, 500e6, time.UTC)

// object is at generation 2.
func object(g Gomega, kind, spec, status string) *unstructured.Unstructured {
	version := map[string]string{"Pod": "v1", "ConfigMap": "v1", "StatefulSet": "apps/v1", "Deployment": "apps/v1", "Rollout": "argoproj.io/v1alpha1", "Widget": "example.com/v1"}[kind]
	live := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: %s, kind: %s, metadata: {name: web, generation: 2}, spec: {%s}, status: {%s}}`, version, kind, spec, status), live)).To(Succeed())
	return live
}

const (
	seen     = `observedGeneration: "2", `
	podReady = `phase: Running, conditions: [{type: Ready, status: "True"}`
	rolling  = `replicas: 2, updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}`
	onDelete = `replicas: 2, updateStrategy: {type: OnDelete}`
	twoReady = `observedGeneration: 2, replicas: 2, readyReplicas: 2, `
)

func degraded(condition, at string) string {
	return fmt.Sprintf(`%sphase: Degraded, conditions: [{type: Available, lastUpdateTime: "2030-01-01T12:30:00Z"}, {%s, lastUpdateTime: "2030-01-01T%sZ"}]`, seen, condition, at)
}

func TestOf(t *testing.T) {
	for _, c := range []struct {
		name, kind, spec, status string
		want                     State
		why                      string
	}{
		{"healthy", "Rollout", "replicas: 2", seen + "phase: Healthy, updatedReplicas: 2", Healthy, ""},
		{"healthy before the write", "Rollout", "", `observedGeneration: "1", phase: Healthy`, Waiting, "has not seen generation 2"},
		{"aborted before the write", "Rollout", "", `observedGeneration: "1", phase: Degraded, abort: true`, Waiting, "has not seen generation 2"},
		{"without a controller", "Rollout", "", "", Waiting, "has not seen generation 2"},
		{"without a phase", "Rollout", "", `observedGeneration: "2"`, Waiting, "no phase"},
		{"progressing", "Rollout", "", seen + "phase: Progressing, message: more to do", Waiting, "Progressing: more to do"},
		{"paused", "Rollout", "", seen + "phase: Paused, message: CanaryPauseStep", Waiting, "Paused: CanaryPauseStep"},
		{"degraded", "Rollout", "", seen + "phase: Degraded, message: too slow", Failed, "Degraded: too slow"},
		{"aborted, before the phase says so", "Rollout", "", seen + "phase: Paused, abort: true", Failed, "Aborted"},
		{"aborted, and still called healthy", "Rollout", "", seen + "phase: Healthy, abort: true", Failed, "Aborted"},
		{"aborted in the second of the write", "Rollout", "", degraded("type: Progressing, reason: RolloutAborted", "12:00:00"), Failed, "Degraded"},
		{"timed out since", "Rollout", "", degraded("type: Progressing, reason: ProgressDeadlineExceeded", "12:10:00"), Failed, "Degraded"},
		{"invalid since", "Rollout", "", degraded("type: InvalidSpec", "12:00:01"), Failed, "Degraded"},
		{"with an old abort carried over", "Rollout", "", degraded("type: Progressing, reason: RolloutAborted", "11:59:59") + ", abort: true", Waiting, "Degraded"},
		{"with its old health carried over", "Rollout", "replicas: 2", seen + "phase: Healthy, updatedReplicas: 5", Waiting, "5 Pods, not 2"},
		{"with a status of another shape", "Rollout", "", "observedGeneration: 2, phase: Healthy", Waiting, "cannot be read"},

		{"rolled out", "StatefulSet", rolling, twoReady + "updatedReplicas: 2, availableReplicas: 2", Healthy, ""},
		{"half rolled out", "StatefulSet", rolling, twoReady + "updatedReplicas: 1, availableReplicas: 2", Waiting, "updated: 1/2"},
		{"within minReadySeconds", "StatefulSet", rolling, twoReady + "updatedReplicas: 2, availableReplicas: 1", Waiting, "1 of 2 Pods are available"},
		{"with old Pods under OnDelete", "StatefulSet", onDelete, twoReady + "availableReplicas: 2", Waiting, "0 of 2 Pods are updated"},
		{"with crashing Pods under OnDelete", "StatefulSet", onDelete, "observedGeneration: 2, updatedReplicas: 2", Waiting, "0 of 2 Pods are available"},
		{"with new Pods under OnDelete", "StatefulSet", onDelete, twoReady + "updatedReplicas: 2, availableReplicas: 2", Healthy, ""},

		{"ready", "Pod", "", podReady + "]", Healthy, ""},
		{"failed", "Pod", "", "phase: Failed", Waiting, "has failed"},
		{"with no room to grow", "Pod", "", podReady + `, {type: PodResizePending, status: "True", message: too little memory}]`, Waiting, "too little memory"},
		{"growing", "Pod", "", podReady + `, {type: PodResizeInProgress, status: "True"}]`, Waiting, "resize is not done"},

		{"past its progress deadline", "Deployment", "", `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`, Waiting, "Failed: Progress deadline"},
		{"with nothing to report", "ConfigMap", "", "", Healthy, ""},
		{"ready", "Widget", "", `conditions: [{type: Ready, status: "True", observedGeneration: 2}, {type: Issued, status: "True", observedGeneration: 1}]`, Healthy, ""},
		{"ready before the write", "Widget", "", `conditions: [{type: Ready, status: "True", observedGeneration: 1}]`, Waiting, "generation 1, not 2"},
		{"ready all along", "Widget", "", `observedGeneration: 2, conditions: [{type: Ready, status: "True", observedGeneration: 1}]`, Healthy, ""},
	} {
		t.Run(c.kind+" "+c.name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Of(object(g, c.kind, c.spec, c.status), changed)).To(And(HaveField("State", c.want), HaveField("Why", ContainSubstring(c.why))))
		})
	}
}

func TestAfterUndoNamesThePodsThatAStatefulSetLeaves(t *testing.T) {
	g := NewWithT(t)
	image, stuck := []string{"/spec/template/spec/containers/[name=app]/image"}, "readyReplicas: 1, updatedReplicas: 1"
	g.Expect(AfterUndo(object(g, "StatefulSet", rolling, stuck), image)).To(ContainSubstring("stays unready"))
	g.Expect(AfterUndo(object(g, "StatefulSet", onDelete, stuck), image)).To(ContainSubstring("has the undone values"))

	g.Expect(AfterUndo(object(g, "StatefulSet", rolling, stuck), []string{"/spec/replicas"})).To(BeEmpty())
	g.Expect(AfterUndo(object(g, "StatefulSet", rolling, "readyReplicas: 2"), image)).To(BeEmpty())
	g.Expect(AfterUndo(object(g, "StatefulSet", rolling+", podManagementPolicy: Parallel", stuck), image)).To(BeEmpty())
	g.Expect(AfterUndo(object(g, "Deployment", "replicas: 2", stuck), image)).To(BeEmpty())
}
