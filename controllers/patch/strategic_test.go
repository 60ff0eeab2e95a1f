package patch_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

const busyPod = `tolerations: [{key: gpu, operator: Exists}], nodeSelector: {a: b}, imagePullSecrets: [{name: s}],
	volumes: [{name: v, emptyDir: {}}, {name: w, configMap: {name: w}}],
	containers: [{name: app, image: app, args: [-a], env: [{name: A, value: a}, {name: B, value: b}], ports: [{containerPort: 80, name: http}, {containerPort: 81}],
		resources: {limits: {cpu: "1"}}, volumeMounts: [{name: v, mountPath: /v}]}, {name: proxy, image: proxy}, {name: log, image: log, env: [{name: A, value: a}]}]`

// randomPatch writes a strategic merge patch for a Deployment with the busyPod.
func randomPatch(random *rand.Rand) string {
	// Each group gives at most one of its choices.
	some := func(groups ...[]string) string {
		var picked []string
		for _, i := range random.Perm(len(groups)) {
			if random.IntN(3) == 0 || picked == nil {
				picked = append(picked, groups[i][random.IntN(len(groups[i]))])
			}
		}
		return strings.Join(picked, ", ")
	}
	of := func(choices ...string) []string { return choices }
	item := func(key string, rest ...string) (choices []string) {
		for _, members := range append(rest, "$patch: delete") {
			choices = append(choices, "{"+key+", "+members+"}")
		}
		return choices
	}
	container := func() string {
		return some(of("image: new"), of("args: [-b]", "args: null"), of("resources: {limits: {memory: 1Gi}}", "resources: {limits: {cpu: 0.5}}", "resources: {limits: {cpu: null}}"),
			of("env: ["+some(item("name: A", "value: z", "value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}"), item("name: B", "value: b"), item("name: C", "value: c"))+"]"),
			of("ports: ["+some(item("containerPort: 80", "name: web"), item("containerPort: 81", "protocol: TCP, hostPort: 81"), item("containerPort: 53", "protocol: UDP"))+"]"),
			of("volumeMounts: ["+some(item("mountPath: /v", "name: v, readOnly: true"), item("mountPath: /x", "name: v"))+"]"))
	}
	pod := "containers: [" + some(item("name: app", container(), container(), container()), item("name: proxy", container()), item("name: log", container()), item("name: new", "image: new, tty: true")) + "]"
	pod += ", " + some(of("tolerations: [{key: spot, operator: Exists}]"), of("nodeSelector: {c: d}", "nodeSelector: {a: null}", "nodeSelector: {$patch: replace, c: d}"),
		of("imagePullSecrets: [{name: t}]", "imagePullSecrets: [{name: t}, {$patch: replace}]", "imagePullSecrets: [{name: s, $patch: delete}]"),
		of("volumes: ["+some(item("name: w", "configMap: {optional: true}", "emptyDir: {}, $retainKeys: [name, emptyDir]"), item("name: x", "secret: {secretName: x}"))+"]"))
	return fmt.Sprintf("{metadata: {%s}, spec: {%s, template: {spec: {%s}}}}", some(of("labels: {a: b}"), of("finalizers: [example.com/b]")),
		some(of("replicas: 2"), of("strategy: {type: Recreate, $retainKeys: [type]}", "strategy: {rollingUpdate: {maxSurge: 1}}")), pod)
}

// unordered sorts every list, since Kubernetes moves the items that a patch names, and Countersign does not.
func unordered(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			unordered(member)
		}
	case []any:
		for _, item := range value {
			unordered(item)
		}
		slices.SortFunc(value, func(a, b any) int { return cmp.Compare(fieldpath.Encode(a), fieldpath.Encode(b)) })
	}
	return value
}

var _ = Describe("A strategic merge", func() {
	const pod = "/spec/template/spec"
	inPod := func(members string) string { return "strategicMerge: {spec: {template: {spec: {" + members + "}}}}" }

	It("comes to what the API server's own does, and is undone exactly", func() {
		web := existing("apps/v1", "Deployment", `metadata: {name: web, namespace: `+namespace+`, finalizers: [example.com/a]},
			spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {`+busyPod+`}}}`)
		targets := target.Client{Client: admin}
		content := func(object map[string]any) any {
			return fieldpath.Clone([]any{object["spec"], fieldpath.Lookup(object, "/metadata/labels"), fieldpath.Descend(object, []string{"metadata", "finalizers"})})
		}
		for seed := range uint64(200) {
			text := randomPatch(rand.New(rand.NewPCG(seed, 0)))
			body, err := yaml.YAMLToJSON([]byte(text))
			Expect(err).NotTo(HaveOccurred(), text)
			theirs := web.DeepCopy()
			Expect(admin.Patch(ctx, theirs, client.RawPatch(types.StrategicMergePatchType, body), client.DryRunAll)).To(Succeed(), text)

			spec := &v1alpha1.PatchSpec{TargetRef: v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment"}, StrategicMerge: &runtime.RawExtension{Raw: body}}
			change, err := patch.Apply(spec, web.Object)
			Expect(err).NotTo(HaveOccurred(), text)
			ours, err := targets.Write(ctx, change.Before, change.After, "", client.DryRunAll)
			Expect(err).NotTo(HaveOccurred(), text)
			Expect(yaml.Marshal(unordered(content(ours.Object)))).To(MatchYAML(fieldpath.Encode(unordered(content(theirs.Object)))), "seed %d: %s", seed, text)

			plan := target.Outcome(change, ours)
			Expect(plan.Dropped).To(BeEmpty(), text)
			fields := patch.Pin(plan.Fields, web.Object)
			undo := patch.Record{Fields: patch.Remember(fields, plan.Fields, ours.Object), Parents: patch.MissingParents(fields, web.Object)}.Restore(ours.Object)
			Expect(slices.Concat(undo.Left, undo.Lost)).To(BeEmpty(), text)
			Expect(yaml.Marshal(content(undo.After))).To(MatchYAML(fieldpath.Encode(content(web.Object))), "seed %d: %s", seed, text)
		}
	})

	It("is repaired and undone item by item, beside another on the same container", func() {
		web := deployment()
		variable := applied(web, inPod("containers: [{name: app, env: [{name: A, value: a}], ports: [{containerPort: 53}]}]")+quickRepair)
		sidecar := applied(web, inPod("containers: [{name: proxy, $patch: delete}, {name: app, env: [{name: B, value: b}]}]")+quickRepair)
		Expect(variable.GetStatus().Undo).To(HaveExactElements(HaveField("Path", HaveSuffix("/env/[name=A]")), HaveField("Path", HaveSuffix("/ports/[containerPort=53]"))))

		change(web, "spec: {template: {spec: {containers: [{name: log, image: log}, {name: proxy, image: other}, {name: app, image: app, env: [{name: Z}, {name: B, value: b}]}]}}}")
		Eventually(value(web, pod+"/containers/1/env")).Should(Equal(`[{"name":"Z"},{"name":"B","value":"b"},{"name":"A","value":"a"}]`))
		await(variable, "Applied Applied Success")
		await(sidecar, "Applied Applied Success")

		revert(sidecar)
		Expect(value(web, pod+"/containers/[name=proxy]/image")()).To(Equal("proxy"))
		revert(variable)
		Expect([]string{value(web, pod+"/containers/1/env")(), value(web, pod+"/containers/1/ports")()}).To(Equal([]string{`[{"name":"Z"}]`, ""}))
	})

	It("does not bring a container back that it only changed", func() {
		web := deployment()
		p := applied(web, inPod("containers: [{name: proxy, image: new, tty: true}]")+quickRepair)
		change(web, "spec: {template: {spec: {containers: [{name: app, image: app}]}}}")
		Expect(await(p, "Error InvalidPatch Failure").Reason).To(ContainSubstring("no longer has the item [name=proxy]"))
		Expect(value(web, pod+"/containers/1")()).To(BeEmpty())
	})

	It("finds a custom resource's list keys in the cluster's schema", func() {
		crd := existing("apiextensions.k8s.io/v1", "CustomResourceDefinition", `metadata: {name: routes.example.com}, spec: {group: example.com, scope: Namespaced,
			names: {kind: Route, plural: routes}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
				free: {type: object, x-kubernetes-preserve-unknown-fields: true},
				zones: {type: object, additionalProperties: {type: array, items: {type: string}}},
				hops: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id, via], items: {type: object, required: [id], properties: {
					id: {type: integer}, via: {type: string, default: road}, tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}}}}}}}]}`)
		DeferCleanup(remove, crd)
		schemas := target.NewSchemas(discovery.NewDiscoveryClientForConfigOrDie(api.As("countersign")).RESTClient())
		keysOf := func(kind, text string) ([]v1alpha1.ListKeys, error) {
			body, err := yaml.YAMLToJSON([]byte(text))
			Expect(err).NotTo(HaveOccurred())
			spec := &v1alpha1.PatchSpec{TargetRef: v1alpha1.TargetRef{APIVersion: "example.com/v1", Kind: kind}, StrategicMerge: &runtime.RawExtension{Raw: body}}
			return patch.ListKeysOf(spec, schemas.Lookups(ctx)(spec.TargetRef))
		}
		Eventually(keysOf).WithArguments("Route", "{metadata: {finalizers: [a]}, spec: {free: {a: [1]}, hops: [{id: 1, tags: [a]}], zones: {a: [b]}}}").Should(Equal([]v1alpha1.ListKeys{
			{Path: "/metadata/finalizers", Type: "set"}, {Path: "/spec/free/a", Type: "atomic"}, {Path: "/spec/hops", Type: "map", Keys: []string{"id", "via"}},
			{Path: "/spec/hops/*/tags", Type: "set"}, {Path: "/spec/zones/a", Type: "atomic"},
		}))
		Expect(keysOf("Route", "{spec: {hopps: [1]}}")).Error().To(MatchError("the cluster's schema of Route has no list at /spec/hopps"))
		Expect(keysOf("Rout", "{spec: {hops: [1]}}")).Error().To(MatchError(target.ErrNoSchema))
	})
})
