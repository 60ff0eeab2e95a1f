package patch_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
)

func TestATemporaryValueDoesNotOutliveItsSuccessor(t *testing.T) {
	const list = `[{"name":"a","value":"1"},{"name":"b","value":"1"}]`
	for name, c := range map[string]struct {
		start string
		// older and newer are a path and the value that is written there.
		older, newer [2]string
		// ceded is what the older one's undo alone leaves, and end what both undos leave, in either order.
		ceded, end string
	}{
		"the same field": {`{"a":1}`, [2]string{"/v/a", "2"}, [2]string{"/v/a", "3"}, `{"a":3}`, `{"a":1}`},
		"a part of it":   {`{"a":1,"b":1}`, [2]string{"/v", `{"a":2,"b":2}`}, [2]string{"/v/a", "3"}, `{"a":3,"b":1}`, `{"a":1,"b":1}`},
		"a new part":     {`{"b":1}`, [2]string{"/v", `{"a":2,"b":2}`}, [2]string{"/v/a", "3"}, `{"a":3,"b":1}`, `{"b":1}`},
		"its parent":     {`{"a":1,"b":1}`, [2]string{"/v/a", "2"}, [2]string{"/v", `{"a":3}`}, `{"a":3}`, `{"a":1,"b":1}`},
		"an item of its list": {
			list, [2]string{"/v", `[{"name":"a","value":"2"},{"name":"b","value":"2"}]`}, [2]string{"/v/[name=a]/value", `"3"`},
			`[{"name":"a","value":"3"},{"name":"b","value":"1"}]`, list,
		},
		"an item that it added, which goes": {
			`[]`, [2]string{"/v", `[{"name":"a","value":"2"}]`}, [2]string{"/v/[name=a]/value", `"3"`},
			`[]`, `[]`,
		},
		"a word of its list":   {`["-a","-v=1"]`, [2]string{"/v", `["-a","-x","-v=5"]`}, [2]string{"/v/2", `"-v=7"`}, `["-a","-v=7"]`, `["-a","-v=1"]`},
		"a word that it added": {`["-a"]`, [2]string{"/v", `["-a","-x=1","-y"]`}, [2]string{"/v/1", `"-x=2"`}, `["-a","-x=2"]`, `["-a"]`},
		"a flag's value":       {`["-n","1"]`, [2]string{"/v", `["-x=1","-n","2"]`}, [2]string{"/v/2", `"3"`}, `["-n","3"]`, `["-n","1"]`},
		"the same word":        {`["-a","-v=1"]`, [2]string{"/v/1", `"-v=5"`}, [2]string{"/v/1", `"-v=7"`}, `["-a","-v=7"]`, `["-a","-v=1"]`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var live map[string]any
			g.Expect(json.Unmarshal([]byte(`{"v":`+c.start+`}`), &live)).To(Succeed())
			write := func(field [2]string, earlier patch.Record) patch.Record {
				fields := []v1alpha1.FieldChange{{Path: field[0], Before: fieldpath.Lookup(live, field[0]), After: field[1]}}
				record := patch.Record{Fields: patch.Pin(patch.Inherit(fields, earlier, live), live)}
				g.Expect(fieldpath.Set(live, field[0], field[1])).To(Succeed())
				return record
			}
			older := write(c.older, patch.Record{})
			newer := write(c.newer, older)
			older = older.Cede(newer.Fields, live)
			undoOlder := func(live map[string]any) map[string]any { return older.Restore(live).After }
			undoNewer := func(live map[string]any) map[string]any { return newer.Restore(live).After }

			g.Expect(fieldpath.Lookup(undoOlder(live), "/v")).To(Equal(c.ceded))
			g.Expect(fieldpath.Lookup(undoNewer(undoOlder(live)), "/v")).To(Equal(c.end))
			g.Expect(fieldpath.Lookup(undoOlder(undoNewer(live)), "/v")).To(Equal(c.end))
		})
	}
}

func TestASelectorYieldsALeafWhoseItemItNoLongerKnows(t *testing.T) {
	g := NewWithT(t)
	h := patch.Holder{Spec: spec(g, op("replace", "/v/@/seconds", `item.key == "gpu"`, "value: 3"))}
	start := object(g, "v: [{key: gpu, value: a, seconds: 1}]")
	first, err := h.Apply(t.Context(), start)
	g.Expect(err).NotTo(HaveOccurred())
	h.Fields = patch.Pin(first.Fields, start)

	// A person has changed the value, and then a newer patch the seconds.
	live := object(g, "v: [{key: gpu, value: b, seconds: 4}]")
	h.Record = h.Yield(patch.Pin([]v1alpha1.FieldChange{{Path: "/v/[key=gpu]/seconds", Before: "3", After: "4"}}, live), live)
	again, err := h.Apply(t.Context(), live)
	g.Expect(err).NotTo(HaveOccurred())
	repair, _ := again.Keeping(h.Record)
	g.Expect(repair.After).To(Equal(live))
	g.Expect(h.Restore(live).Lost).To(HaveLen(1))
}

func TestWhatWouldOutliveItsTime(t *testing.T) {
	g := NewWithT(t)
	live := object(g, "v: [{name: a, image: old, root: true}], size: 2")
	temporary := patch.Record{Fields: []v1alpha1.FieldChange{{Path: "/v/[name=a]/root", After: "true"}, {Path: "/size", Before: "1", After: "2"}}}
	for newer, want := range map[string][]string{
		"patch: {v: [{name: a, image: new, root: true}]}": {"/v/[name=a]/root is true"},
		"patch: {v: [{name: a, image: new}]}":             nil,
		"patch: {size: 2}":                                {"/size is 2"},
		"patch: {size: 3}":                                nil,
	} {
		change, err := patch.Apply(spec(g, newer), live)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(temporary.Outliving(change.Fields, live)).To(Equal(want), newer)
	}
}
