package writeback_test

import (
	"strings"
	"testing"
)

// withEnv returns the chart with another template for its variables, and a value file of the owner's.
func withEnv(template, values string) files {
	return chart.with(files{"chart/templates/web.yaml": strings.Replace(chartTemplate, "{{ toJson .Values.env }}", template, 1), "chart/prod.yaml": values})
}

func TestHelmKeepsTheApprovedOrder(t *testing.T) {
	const (
		a, b, c, d = `{"name":"A","value":"a"}`, `{"name":"B","value":"b"}`, `{"name":"C","value":"c"}`, `{"name":"D","value":"d"}`
		ranged     = `[{{ range $k, $v := .Values.extraEnv }}{name: {{ $k }}, value: {{ quote $v }}}, {{ end }}]`
	)
	prod := application("prod", "chart", "helm: {valueFiles: [prod.yaml]}")
	sorted := withEnv(ranged, "extraEnv:\n  A: a\n  C: c\n")
	ownFirst := withEnv(`[{{ range .Values.extraEnv }}{{ toJson . }}, {{ end }}`+c+`]`, "extraEnv:\n  - name: A\n    value: a\n")
	to := func(repository files, s scenario, items ...string) scenario {
		s.files, s.owner, s.fields = repository, prod, field(container+"/env", "["+a+","+c+"]", "["+strings.Join(items, ",")+"]")
		return remote(t, s)
	}
	run(t, map[string]scenario{
		"a new variable that the chart sorts elsewhere": to(sorted, scenario{refusal: "in this order: A, B, C. "}, a, c, b),
		"one whose reference would stop resolving":      to(sorted, scenario{refusal: "in this order: A, B, C. "}, a, c, `{"name":"B","value":"$(C)"}`),
		"the order that the refusal names":              to(sorted, scenario{edit: "chart/prod.yaml\n+  B: b"}, a, b, c),
		"two new ones and a new value":                  to(sorted, scenario{edit: "chart/prod.yaml\n-  C: c\n+  C: e\n+  B: b\n+  D: d"}, a, b, `{"name":"C","value":"e"}`, d),
		"one for another":                               to(sorted, scenario{edit: "chart/prod.yaml\n-  A: a\n+  B: b"}, b, c),
		"a list that comes before the chart's own":      to(ownFirst, scenario{refusal: "in this order: A, B, C. "}, a, c, b),
		"the front of that list":                        to(ownFirst, scenario{edit: "chart/prod.yaml\n+  - name: B\n+    value: b"}, b, a, c),
	})
}
