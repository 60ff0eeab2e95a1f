package fieldpath_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/countersign/countersign/internal/fieldpath"
)

func TestNames(t *testing.T) {
	const keyed = `metadata: {managedFields: [{fieldsV1: {"f:v": {'k:{"topologyKey":"a","when":"b"}': {}}}}]}, `
	for _, c := range []struct{ before, after, name, pin string }{
		{"v: [{name: a, x: 1}]", "v: [{name: a, x: 2}]", "/v/[name=a]/x", "/v/[name=a]/x"},
		{keyed + "v: [{topologyKey: a, when: b, x: 1}]", "v: [{topologyKey: a, when: b, x: 2}]", "/v/[topologyKey=a]/x", `/v/[{"topologyKey":"a","when":"b"}]/x`},
		{"v: [{key: a/b, effect: c, size: 1, x: d}]", "v: [{key: a/b, effect: c, size: 1, x: e}]", "/v/[key=a~1b]/x", `/v/[{"effect":"c","key":"a~1b"}]/x`},
		{"v: [{match: [{path: a}], x: 1}, {match: [{path: b}]}]", "v: [{match: [{path: a}], x: 2}, {match: [{path: b}]}]", "/v/0/x", `/v/[{"match":[{"path":"a"}]}]/x`},
		{"v: [{name: a, x: 1}, {name: a, x: 5}]", "v: [{name: a, x: 2}, {name: a, x: 5}]", "/v/0/x", "/v/[#"},
		{"v: [{text: " + strings.Repeat("long", 200) + ", x: 1}]", "v: [{text: " + strings.Repeat("long", 200) + ", x: 2}]", "/v/0/x", "/v/[#"},
	} {
		g := NewWithT(t)
		var before, after map[string]any
		g.Expect(yaml.Unmarshal([]byte("{"+c.before+"}"), &before)).To(Succeed())
		g.Expect(yaml.Unmarshal([]byte("{"+c.after+"}"), &after)).To(Succeed())
		g.Expect(fieldpath.Name(before, after, []string{"v", "0", "x"}, "")).To(Equal(c.name))
		pin := fieldpath.Pin("/v/0/x", before, after)
		g.Expect(pin).To(HavePrefix(c.pin))

		after["v"] = append([]any{map[string]any{"name": "new"}}, after["v"].([]any)...)
		g.Expect([]string{fieldpath.Position(before, pin), fieldpath.Position(after, pin)}).To(Equal([]string{"/v/0/x", "/v/1/x"}))
		_, found := fieldpath.Locate(map[string]any{}, pin)
		g.Expect(found).To(BeFalse())
	}
}
