package trace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/countersign/countersign/internal/writeback/trace"
)

const (
	name    = "c/templates/t.yaml"
	helpers = "{{ define \"pair\" -}}\nx: {{ .x }}\ny: {{ .y }}\n{{- end }}"
)

func render(t *testing.T, source string, traced bool) (string, *trace.Trace) {
	t.Helper()
	values := map[string]any{"a": map[string]any{"x": 1}, "list": []any{map[string]any{"x": 2}}, "text": "{{ .Values.a.x }}"}
	file := &common.File{Name: "f", Data: []byte("k: v\n")}
	recorder := trace.NewRecorder(values, nil, map[string][]byte{file.Name: file.Data})
	if source += helpers; traced {
		source = recorder.Instrument(name, source)
	}
	chart := &chartv2.Chart{Metadata: &chartv2.Metadata{Name: "c"}, Files: []*common.File{file}, Templates: []*common.File{{Name: "templates/t.yaml", Data: []byte(source)}}}
	out, err := engine.Engine{CustomTemplateFuncs: recorder.Funcs()}.RenderWithContext(t.Context(), chart, common.Values{"Values": common.Values(values)})
	if err != nil {
		t.Fatal(err)
	}
	return out[name], recorder.Trace(name)
}

func TestTracesKeysToTheirLines(t *testing.T) {
	for source, want := range map[string]string{
		"a\nb: {{ .Values.absent }}":                                                  "absent@1",
		"{{ $v := .Values.a.x }}\n\nb: {{ $v }}":                                      "a.x@2",
		"{{ with .Values.a }}{{ .y }}{{ else with .Values.b }}b{{ end }}":             "a.y@0",
		"{{ range $i, $w := .Values.list }}{{ $w.y }}{{ break }}{{ end }}":            "list.0.y@0",
		"a:{{ include \"pair\" .Values.a | nindent 2 }}":                              "a.y@2",
		"{{ template \"pair\" (index .Values.list 0) }}":                              "list.0.x@0",
		"{{ (.Values.b).c }}":                                                         "b.c@0",
		"{{ get .Values.a \"y\" }}":                                                   "a.y@0",
		"{{ .Values.a | dig \"y\" \"z\" 1 }}":                                         "a.y.z@0",
		"{{ $m := .Values.b | default dict }}{{ $m.c }}":                              "b.c@0",
		"{{ $m := mergeOverwrite (dict \"y\" 1) (deepCopy .Values.a) }}{{ $m.z }}":    "a.z@0",
		"{{ $m := toYaml .Values.a | fromYaml }}{{ $_ := set $m \"m\" 1 }}{{ $m.z }}": "a.z@0",
		"a\n{{ tpl .Values.text . }}":                                                 "a.x@1",
		"{{ (.Files.Get \"f\" | fromYaml).k }}":                                       ".Files.f.k@0",
		"{ {{- .Values.a.x -}} } {{/* {{ no }} */}}{{ \"{{\" }}":                      "a.x@0",
	} {
		plain, _ := render(t, source, false)
		instrumented, found := render(t, source, true)
		var lines, reads []string
		for _, line := range found.Lines {
			lines = append(lines, line.Text)
		}
		if instrumented != plain || strings.Join(lines, "\n") != plain {
			t.Errorf("%s renders %q, but %q with a trace of %q", source, plain, instrumented, lines)
		}
		for _, read := range found.Reads {
			reads = append(reads, fmt.Sprintf("%s@%d", strings.Join(read.Key, "."), read.To))
		}
		if !slices.Contains(reads, want) {
			t.Errorf("%s reads %q, want %s", source, reads, want)
		}
	}
}

func TestTracesLinesToTheirPlaces(t *testing.T) {
	const source = "{{ range .Values.list }}a:{{ include \"pair\" . | nindent 2 }}\n{{ toYaml . }}{{ end }}"
	_, found := render(t, source, true)
	place := found.Lines[2].Place
	if place.File != name || !strings.HasPrefix((source + helpers)[place.Offset:], "y: ") || found.Lines[3].Place != nil {
		t.Fatalf("got %+v and %+v", place, found.Lines[3].Place)
	}
	if scope := place.Scopes()[0]; scope.Expression != "." || !scope.Item || !slices.Equal(scope.Key, []string{"list", "0"}) {
		t.Errorf("got %+v", scope)
	}
}
