package patch_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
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
		"an item that it added, which stays": {
			`[]`, [2]string{"/v", `[{"name":"a","value":"2"}]`}, [2]string{"/v/[name=a]/value", `"3"`},
			`[{"name":"a","value":"3"}]`, `[{"name":"a","value":"2"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var live map[string]any
			g.Expect(json.Unmarshal([]byte(`{"v":`+c.start+`}`), &live)).To(Succeed())
			write := func(field [2]string) []v1alpha1.FieldChange {
				before := patch.Lookup(live, field[0])
				g.Expect(patch.Set(live, field[0], field[1])).To(Succeed())
				return []v1alpha1.FieldChange{{Path: field[0], Before: before, After: field[1]}}
			}
			older := write(c.older)
			newer := patch.Inherit(write(c.newer), older)
			undoOlder := func(live map[string]any) map[string]any {
				return patch.Restore(patch.Cede(older, newer, live), nil, live).After
			}
			undoNewer := func(live map[string]any) map[string]any { return patch.Restore(newer, nil, live).After }

			g.Expect(patch.Lookup(undoOlder(live), "/v")).To(Equal(c.ceded))
			g.Expect(patch.Lookup(undoNewer(undoOlder(live)), "/v")).To(Equal(c.end))
			g.Expect(patch.Lookup(undoOlder(undoNewer(live)), "/v")).To(Equal(c.end))
		})
	}
}
