package patch_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
)

// onPod returns a strategicMerge of a Pod's spec, or a whole spec that starts with jsonPatch.
func onPod(g Gomega, text string) *v1alpha1.PatchSpec {
	if !strings.HasPrefix(text, "jsonPatch") {
		text = "strategicMerge: {spec: {" + text + "}}"
	}
	parsed := spec(g, text)
	parsed.TargetRef.Kind = "Pod"
	return parsed
}

func pod(g Gomega, text string) map[string]any { return object(g, "spec: {"+text+"}") }

func app(members string) string { return "containers: [{name: app, " + members + "}]" }

const (
	dns      = "ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]"
	sidecars = "containers: [{name: a, image: a}, {name: b, image: b}, {name: c, image: c}]"
	spot     = `jsonPatch: [{op: add, path: /spec/tolerations/-, value: {key: spot, value: a}}]`
)

// write applies a spec as a first write does, and returns what is then on record.
func write(g Gomega, s *v1alpha1.PatchSpec, live map[string]any) (patch.Holder, map[string]any) {
	change, err := patch.Apply(s, live)
	g.Expect(err).NotTo(HaveOccurred())
	stored := change.Stored(change.After)
	g.Expect(stored).To(Equal(change.Fields), "there are side effects")
	fields := patch.Pin(stored, live)
	record := patch.Record{Fields: patch.Remember(fields, stored, change.After), Parents: patch.MissingParents(fields, live)}
	g.Expect(record.Fields).To(HaveLen(len(fields)))
	return patch.Holder{Spec: s, Record: record}, change.After
}

func pathsOf(fields []v1alpha1.FieldChange) string {
	var paths []string
	for _, f := range fields {
		paths = append(paths, strings.TrimPrefix(strings.TrimPrefix(f.Path, "/spec/"), "containers/[name=app]/"))
	}
	return strings.Join(paths, " ")
}

func TestStrategicMerge(t *testing.T) {
	for name, c := range map[string]struct{ live, patch, after, paths string }{
		"a leaf of one item":         {sidecars, "containers: [{name: b, image: x}]", strings.Replace(sidecars, "image: b", "image: x", 1), "containers/[name=b]/image"},
		"missing parents":            {app("image: a"), app("resources: {limits: {cpu: 1}}"), app("image: a, resources: {limits: {cpu: 1}}"), "resources/limits/cpu"},
		"null":                       {app("image: a, tty: true"), app("tty: null, resources: {limits: null}"), app("image: a"), "resources/limits tty"},
		"new items last, in order":   {app("env: [{name: A}, {name: B}]"), app("env: [{name: D}, {name: B, value: b}, {name: C}]"), app("env: [{name: A}, {name: B, value: b}, {name: D}, {name: C}]"), "env/[name=D] env/[name=B]/value env/[name=C]"},
		"the first item of a list":   {app("image: a"), app("env: [{name: A, value: a}]"), app("image: a, env: [{name: A, value: a}]"), "env/[name=A]"},
		"a leaf behind a removal":    {sidecars, "containers: [{name: a, $patch: delete}, {name: b, $patch: delete}, {name: c, image: x}]", "containers: [{name: c, image: x}]", "containers/[name=a] containers/[name=b] containers/[name=c]/image"},
		"an item that is not there":  {sidecars, "containers: [{name: z, $patch: delete}]", sidecars, "containers/[name=z]"},
		"a new container":            {app("image: a"), "containers: [{name: b, image: b, env: [{name: A}, {name: B, $patch: delete}]}]", "containers: [{name: app, image: a}, {name: b, image: b, env: [{name: A}]}]", "containers/[name=b]"},
		"deleted and given":          {app("env: [{name: A, value: a}, {name: B}]"), app("env: [{name: A, $patch: delete}, {name: A, valueFrom: {}}]"), app("env: [{name: A, valueFrom: {}}, {name: B}]"), "env/[name=A]"},
		"a list without keys":        {"tolerations: [{key: a}]", "tolerations: [{key: b}]", "tolerations: [{key: b}]", "tolerations"},
		"a list that is replaced":    {sidecars, "containers: [{$patch: replace}, {name: z}]", "containers: [{name: z}]", "containers"},
		"an object that is replaced": {"nodeSelector: {a: b}", "nodeSelector: {$patch: replace, c: d}", "nodeSelector: {c: d}", "nodeSelector"},
		"a union":                    {"volumes: [{name: v, secret: {secretName: s}}, {name: w}]", "volumes: [{name: v, emptyDir: {}, $retainKeys: [name, emptyDir]}]", "volumes: [{name: v, emptyDir: {}}, {name: w}]", "volumes/[name=v]"},
		"a key that is not the name": {app("volumeMounts: [{name: v, mountPath: /a}]"), app("volumeMounts: [{name: v, mountPath: /b}]"), app("volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]"), "volumeMounts/[mountPath=~1b]"},
		"one of two protocols":       {app(dns), app("ports: [{containerPort: 53, protocol: UDP, hostPort: 1}]"), app(strings.Replace(dns, "UDP", "UDP, hostPort: 1", 1)), "ports/1/hostPort"},
		"one of them removed":        {app(dns), app("ports: [{containerPort: 53, protocol: TCP, $patch: delete}]"), app("ports: [{containerPort: 53, protocol: UDP}]"), "ports"},
		"the second one added":       {app("ports: [{containerPort: 53, protocol: TCP}]"), app(dns), app(dns), "ports"},
		"a protocol left out":        {app("ports: [{containerPort: 53}]"), app("ports: [{containerPort: 53, protocol: TCP, hostPort: 1}]"), app("ports: [{containerPort: 53, hostPort: 1}]"), "ports/[containerPort=53]/hostPort"},
		"a toleration":               {"tolerations: [{key: gpu}]", spot, "tolerations: [{key: gpu}, {key: spot, value: a}]", "tolerations/[key=spot]"},
		"one with a key in use":      {"tolerations: [{key: spot}]", spot, "tolerations: [{key: spot}, {key: spot, value: a}]", "tolerations"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			live := pod(g, c.live)
			h, after := write(g, onPod(g, c.patch), live)
			g.Expect(after).To(Equal(pod(g, c.after)))
			g.Expect(pathsOf(h.Fields)).To(Equal(c.paths))
			g.Expect(live).To(Equal(pod(g, c.live)))
			g.Expect(patch.Written(live, h.Fields)).To(Equal(after))

			again, err := h.Apply(context.Background(), after)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(again.After).To(Equal(after))
			g.Expect(pathsOf(again.Fields)).To(Equal(c.paths), "a repair names the same fields")
			repair, err := h.Apply(context.Background(), live)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(repair.After).To(Equal(after))

			undo := h.Restore(after)
			g.Expect(undo.After).To(Equal(live))
			g.Expect(slices.Concat(undo.Left, undo.Lost)).To(BeEmpty())
			g.Expect(h.Confirm(undo.Fields, live).Restored()).To(HaveLen(len(patch.Changed(h.Fields))))
		})
	}
}

func TestStrategicMergeDoesNotGuess(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct{ live, patch, cause string }{
		{sidecars, "containers: [{name: z, image: z}]", "no item [name=z], but has [name=a], [name=b], [name=c]"},
		{sidecars, "containers: [{name: z, resources: {limits: {cpu: 1}}, tty: true}]", "a new container needs its image"},
		{app(dns), app("ports: [{containerPort: 53, hostPort: 1}]"), "has 2 items [containerPort=53], so it is unclear which is meant; give all its keys"},
		{app("ports: [{containerPort: 53}]"), app("ports: [{containerPort: 53, protocol: UDP}]"), "list both"},
		{app("env: [{name: A}, {name: A}]"), app("env: [{name: A, value: a}]"), "has 2 items [name=A]"},
		{app("env: [{name: A}]"), app("env: [{name: B, value: b}, {name: A, value: $(B)}]"), "stay unexpanded"},
		{sidecars, "containers: {a: b}", "/spec/containers is not an object"},
	} {
		g.Expect(patch.Apply(onPod(g, c.patch), pod(g, c.live))).Error().To(And(MatchError(patch.ErrInvalid), MatchError(ContainSubstring(c.cause))), c.patch)
	}
	for text, cause := range map[string]string{
		"$setElementOrder/containers: [{name: a}]":                 "$setElementOrder is not supported",
		"$deleteFromPrimitiveList/x: [a]":                          "$deleteFromPrimitiveList is not supported",
		"affinity: {$patch: delete}":                               "null deletes a field",
		"containers: [{name: a, $patch: merge}]":                   "$patch takes replace",
		"tolerations: [{key: a, $patch: delete}]":                  "remove it with jsonPatch",
		"containers: [{image: a}]":                                 "it needs name",
		"containers: [a]":                                          "it needs name",
		app("ports: [{protocol: TCP}]"):                            "it needs containerPort",
		"containers: [{name: a}, {name: a}]":                       "given twice",
		"containers: []":                                           "merges nothing",
		"volumes: [{name: v, nfs: {}, $retainKeys: [name]}]":       "all that the patch sets",
		"contaners: [{name: a}]":                                   "it is not known whether Pod has a list here",
		"containers: [" + strings.Repeat("{name: a},", 1001) + "]": "may name 1000 list items",
	} {
		g.Expect(patch.Validate(onPod(g, text), field.NewPath("spec")).ToAggregate()).To(MatchError(ContainSubstring(cause)), text)
	}
	for text, cause := range map[string]string{
		"strategicMerge: {$patch: replace, spec: {}}":                 "cannot be patched",
		"strategicMerge: {metadata: {$patch: replace}}":               "cannot be patched",
		"strategicMerge: {metadata: {name: other}}":                   "cannot be patched",
		"strategicMerge: {a: 1}, patch: {b: 1}":                       "not both",
		"strategicMerge: {v: [{name: a}]}":                            "give listKeys: [{path: /v,",
		"strategicMerge: {v: [a]}, listKeys: [{path: /v, type: map}]": "some keys",
	} {
		g.Expect(patch.Validate(spec(g, text), field.NewPath("spec")).ToAggregate()).To(MatchError(ContainSubstring(cause)), text)
	}
}

func TestACustomResourceMergesByItsListKeys(t *testing.T) {
	g := NewWithT(t)
	s := spec(g, "strategicMerge: {v: [{id: 1, zone: b, tags: [z, x], all: [2]}, {id: 2, zone: a}]}")
	var err error
	s.ListKeys, err = patch.ListKeysOf(s, func(path []string) (v1alpha1.ListKeys, error) {
		return map[string]v1alpha1.ListKeys{"/v": {Type: "map", Keys: []string{"id", "zone"}}, "/v/*/tags": {Type: "set"}, "/v/*/all": {Type: "atomic"}}[fieldpath.Join(path...)], nil
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(s.ListKeys).To(HaveLen(3))
	_, after := write(g, s, object(g, "v: [{id: 1, zone: a}, {id: 1, zone: b, tags: [x], all: [1]}]"))
	g.Expect(after).To(Equal(object(g, "v: [{id: 1, zone: a}, {id: 1, zone: b, tags: [x, z], all: [2]}, {id: 2, zone: a}]")))
}

func TestAPolicySeesLeavesBeforeTheTargetIsRead(t *testing.T) {
	g := NewWithT(t)
	g.Expect(patch.Paths(onPod(g, "containers: [{name: app, image: x, ports: [{containerPort: 1, hostPort: 2}]}, {name: b, $patch: delete}]"))).To(Equal([]string{
		"/spec/containers/[name=app]/image", "/spec/containers/[name=app]/ports/@/hostPort", "/spec/containers/[name=b]",
	}))
	g.Expect(patch.Paths(onPod(g, spot))).To(Equal([]string{"/spec/tolerations/@"}))
}

func TestARepairAddsOnlyWhatThePatchAdded(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct{ live, patch, drifted, repaired, cause string }{
		{app("image: a"), app("image: b, tty: true"), "containers: [{name: other}]", "", "no longer has the item [name=app]"},
		{app("env: [{name: A, value: a}]"), app("env: [{name: A, value: b}]"), app("image: a"), "", "no longer has the item [name=A]"},
		{app("image: a"), app("env: [{name: A, value: a}]"), app("env: [{name: Z}]"), app("env: [{name: Z}, {name: A, value: a}]"), ""},
		{app("image: a"), app("env: [{name: A, value: a}]"), app("env: [{name: A, value: z}, {name: Z}]"), app("env: [{name: A, value: a}, {name: Z}]"), ""},
		{sidecars, "containers: [{name: b, $patch: delete}]", "containers: [{name: b, image: z}, {name: a}]", "containers: [{name: a}]", ""},
		{"tolerations: []", spot, "tolerations: [{key: spot, value: z}, {key: gpu}]", "tolerations: [{key: spot, value: a}, {key: gpu}]", ""},
	} {
		h, _ := write(g, onPod(g, c.patch), pod(g, c.live))
		change, err := h.Apply(context.Background(), pod(g, c.drifted))
		if c.cause != "" {
			g.Expect(err).To(MatchError(ContainSubstring(c.cause)))
			continue
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(change.After).To(Equal(pod(g, c.repaired)), c.patch)
		g.Expect(change.Suspects(h.Fields)).To(HaveLen(1))
		g.Expect(patch.Remember(h.Fields, change.Fields, change.After)).To(HaveExactElements(HaveField("Before", h.Fields[0].Before)))
	}
}

func TestAnUndoAddsAndRemovesItemsInAListThatHasChanged(t *testing.T) {
	g := NewWithT(t)
	named := func(names string) string {
		return "initContainers: [{name: " + strings.Join(strings.Fields(names), "}, {name: ") + "}]"
	}
	const remove, add = "initContainers: [{name: b, $patch: delete}]", "initContainers: [{name: x, image: x, tty: true}]"
	for _, c := range []struct{ patch, meanwhile, end, says string }{
		{remove, named("d c a"), named("d b c a"), ""},
		{remove, named("z a d"), named("z a b d"), ""},
		{remove, "", named("b"), ""},
		{remove, named("c b a"), named("c b a"), "back"},
		{remove, "initContainers: [{name: b, image: z}]", "initContainers: [{name: b, image: z}]", "left"},
		{add, "initContainers: [{name: x, image: z}, {name: c}, {name: a}]", named("c a"), ""},
		{add, named("c a"), named("c a"), "back"},
		{add, "", "", "back"},
		{add, named("x x"), named("x x"), "lost"},
		{spot, "tolerations: [{key: spot, value: z}]", "tolerations: [{key: spot, value: z}]", "lost"},
	} {
		h, _ := write(g, onPod(g, c.patch), pod(g, named("a b c d")))
		undo := h.Restore(pod(g, c.meanwhile))
		g.Expect(undo.After).To(Equal(pod(g, c.end)), "%+v", c)
		g.Expect(strings.Repeat("back", len(undo.Back))+strings.Repeat("left", len(undo.Left))+strings.Repeat("lost", len(undo.Lost))).To(Equal(c.says), "%+v", c)
	}
}

func TestTwoPatchesOnOneContainer(t *testing.T) {
	const start = "containers: [{name: proxy, image: p}, {name: app, image: a, env: [{name: A}]}]"
	variable := func(name string) string { return app(fmt.Sprintf("env: [{name: %s, value: v}]", name)) }
	const withoutProxy, wholeList = "containers: [{name: proxy, $patch: delete}]", "containers: [{name: app, env: [{$patch: replace}, {name: A}, {name: L}]}]"
	for name, c := range map[string]struct {
		older, newer string
		clash        bool
	}{
		"two variables":               {variable("X"), variable("Z"), false},
		"an image and a variable":     {app("image: b"), variable("X"), false},
		"a removal before the item":   {app("image: b"), withoutProxy, false},
		"one variable":                {variable("X"), app("env: [{name: X, value: w}]"), true},
		"a variable that is removed":  {app("image: b, env: [{name: X}]"), app("env: [{name: X, $patch: delete}]"), true},
		"a container that is removed": {"containers: [{name: proxy, image: q}, {name: app, image: b}]", withoutProxy, true},
		"a container that returns":    {"containers: [{name: proxy, $patch: delete}, {name: app, image: b}]", "containers: [{name: proxy, image: q, tty: true}]", true},
		"a leaf of a new container":   {"containers: [{name: x, image: x, tty: true}]", "containers: [{name: x, stdin: true}]", true},
		"an item added to a list":     {wholeList, variable("X"), true},
		"an item removed from a list": {wholeList, app("env: [{name: A, $patch: delete}]"), true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			older, live := write(g, onPod(g, c.older), pod(g, start))
			g.Expect(older.Clashes(patch.Holder{Spec: onPod(g, c.newer)}, live)).To(Equal(c.clash))
			newer, live := write(g, onPod(g, c.newer), live)
			older.Record = older.Yield(newer.Fields, live)
			g.Expect(older.Empty()).To(BeFalse())

			change, err := older.Apply(context.Background(), live)
			g.Expect(err).NotTo(HaveOccurred())
			kept, stuck := change.Keeping(older.Record)
			g.Expect(stuck).To(BeEmpty())
			g.Expect(kept.After).To(Equal(live), "the older patch fights the newer")
			g.Expect(kept.Suspects(older.Fields)).To(BeEmpty())
		})
	}
}

func TestTheAbsenceOfAnItemThatWasTemporaryIsNotRestored(t *testing.T) {
	g := NewWithT(t)
	temporary, live := write(g, onPod(g, "containers: [{name: b, $patch: delete}]"), pod(g, sidecars))
	for _, text := range []string{"containers: [{name: b, image: z, tty: true}]", "containers: [{$patch: replace}, {name: a, image: a}]", "containers: [{name: b, $patch: delete}]"} {
		newer, after := write(g, onPod(g, text), live)
		newer.Fields = patch.Inherit(newer.Fields, temporary.Record, live)
		g.Expect(fieldpath.Descend(newer.Restore(after).After, []string{"spec", "containers"})).To(ConsistOf(fieldpath.Descend(pod(g, sidecars), []string{"spec", "containers"})), text)
	}
}

func FuzzStrategicMerge(f *testing.F) {
	for _, seed := range []string{
		`{"spec":{"containers":[{"name":"a","$patch":"delete"},{"name":"b","env":[{"name":"A","value":null}]}]}}`,
		`{"spec":{"volumes":[{"name":"v","$retainKeys":["name"]}],"tolerations":[{"$patch":"replace"}]},"metadata":{"finalizers":["a"]}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		s, live := onPod(g, ""), pod(g, sidecars)
		s.StrategicMerge.Raw = []byte(text)
		if change, err := patch.Apply(s, live); err == nil {
			g.Expect(patch.Holds(change.Fields, change.After)).To(BeTrue())
			g.Expect(patch.Moved(change.Fields, live)).To(BeEmpty())
		}
		g.Expect(live).To(Equal(pod(g, sidecars)))
	})
}
