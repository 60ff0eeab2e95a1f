package writeback_test

import (
	"errors"
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

// beside returns a scenario for a chart from elsewhere with another template. Its owner has the value file chart/prod.yaml.
func beside(t *testing.T, template string, s scenario) scenario {
	s.files = chart.with(files{"chart/templates/more.yaml": template, "chart/prod.yaml": "other: 1\n"})
	s.owner = application("prod", "chart", "helm: {valueFiles: [prod.yaml]}")
	adjust := s.adjust
	s = remote(t, s)
	if fromElsewhere := s.adjust; adjust != nil {
		s.adjust = func(r *writeback.Request) { fromElsewhere(r); adjust(r) }
	}
	return s
}

func aWorker(metadata, spec string) string {
	return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: worker, " + metadata + "}\nspec: { " + spec + "}\n"
}

func TestConsequences(t *testing.T) {
	const edit, tagged = "chart/prod.yaml\n+count: 3", "chart/prod.yaml\n+image:\n+  tag: \"1.10\""
	worker := aWorker("", "replicas: {{ .Values.count }}")
	workerTo := func(after string) func(*writeback.Request) {
		return func(r *writeback.Request) {
			r.Changes = append(r.Changes, writeback.Change{Target: v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "worker"}, Fields: field("/spec/replicas", "2", after)})
		}
	}
	run(t, map[string]scenario{
		"a worker on the same key":            beside(t, worker, scenario{edit: edit, consequences: []string{"Field Deployment shop/worker: /spec/replicas goes from 2 to 3"}}),
		"none where that is approved too":     beside(t, worker, scenario{adjust: workerTo("3"), edit: edit}),
		"none that undoes an approved change": beside(t, worker, scenario{adjust: workerTo("5"), refusal: "would also change /spec/replicas of Deployment web"}),
		"a checksum": beside(t, aWorker("annotations: {sum: {{ toString .Values.count | sha256sum }} }", ""), scenario{
			edit: edit, consequences: []string{"Checksum Deployment shop/worker: the checksum /metadata/annotations/sum changes"},
		}),
		"a version label": beside(t, aWorker(`labels: {version: {{ .Values.image.tag | default "1.0" | quote }} }`, ""), scenario{
			fields: image, edit: tagged, consequences: []string{`VersionLabel Deployment shop/worker: /metadata/labels/version goes from "1.0" to "1.10"`},
		}),
		"any other label needs a policy": beside(t, aWorker(`labels: {version: {{ if .Values.image.tag }}pinned{{ else }}floating{{ end }} }`, ""), scenario{
			fields: image, edit: tagged, consequences: []string{`Field Deployment shop/worker: /metadata/labels/version goes from "floating" to "pinned"`},
		}),
		"not a Secret":      beside(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {count: '{{ .Values.count }}'}\n", scenario{refusal: "of Secret s"}),
		"not another owner": beside(t, "---\n"+application("till", "till", "targetRevision: r{{ .Values.count }}"), scenario{refusal: "of Application argocd/till"}),
		"not another owner's values": beside(t, "---\n"+helmRelease("valuesFrom: [{kind: ConfigMap, name: sizes}]")+
			"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: sizes}, data: {a: '{{ .Values.count }}'}}", scenario{refusal: "of ConfigMap sizes"}),
		"not a new object":   beside(t, "{{ if gt (int .Values.count) 2 }}\n"+worker+"{{ end }}", scenario{refusal: "by adding Deployment worker"}),
		"not a lost field":   beside(t, aWorker("", "{{ if lt (int .Values.count) 3 }}paused: true, {{ end }}replicas: 1"), scenario{refusal: "/spec/paused of Deployment worker"}),
		"not a selector":     beside(t, aWorker("", "selector: {matchLabels: {size: s{{ .Values.count }} }}"), scenario{refusal: "/spec/selector"}),
		"not a repeated key": beside(t, aWorker("", "{{ if gt (int .Values.count) 2 }}paused: true, {{ end }}paused: true"), scenario{refusal: "to hold the key /spec/paused twice"}),
	})
}

func TestALongValueIsDescribedByItsChanges(t *testing.T) {
	script := func(lines string) string { return `"` + strings.Repeat(`echo waiting\n`, 20) + lines + `\nexit 0"` }
	for _, c := range []struct{ before, after, want string }{
		{`run v1\nnotify v1`, `run v2\nnotify v2`, "‹v1› becomes ‹v2›, ‹v1› becomes ‹v2›"},
		{`run now`, `run --force now`, "‹now› becomes ‹--force now›"},
	} {
		got := writeback.Describe(v1.Consequence{Kind: v1.ConsequenceField, Object: web, Path: "/script", Before: script(c.before), After: script(c.after)})
		if want := "Deployment shop/web: within /script, " + c.want; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestChangesOfOneEdit(t *testing.T) {
	worker := v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "worker"}
	request := beside(t, aWorker("", "replicas: {{ .Values.count }}"), scenario{}).request(t)
	request.Changes = append(request.Changes, writeback.Change{Target: worker, Fields: replicas})
	result, err := writeback.Plan(t.Context(), request)
	if err != nil || result.Consequences != nil || !strings.Contains(result.RenderedDiff, "shop/worker") {
		t.Errorf("got %+v, %v; want the worker's change shown as approved", result, err)
	}
	request.Changes[1] = writeback.Change{Target: web, Fields: field("/spec/replicas", "2", "7")}
	if _, err := writeback.Plan(t.Context(), request); err == nil || !strings.Contains(err.Error(), "different values") {
		t.Errorf("got %v for two values of one field", err)
	}
}

func TestAcceptingOtherConsequencesIsNotEnough(t *testing.T) {
	request := beside(t, aWorker("", "replicas: {{ .Values.count }}"), scenario{}).request(t)
	request.Accepted = writeback.Digest([]v1.Consequence{{Kind: v1.ConsequenceField, Object: web, Path: "/spec/paused", After: "true"}})
	_, err := writeback.Plan(t.Context(), request)
	if refusal, ok := errors.AsType[*writeback.Refusal](err); !ok || len(refusal.Consequences) != 1 {
		t.Fatalf("got %v, want a refusal with one consequence", err)
	}
}

func TestImageAutomation(t *testing.T) {
	const marker = ` # {"$imagepolicy": "flux-system:web"}`
	automated := files{"base/web.yaml": strings.Replace(deployment, "shop/web:1.0", "shop/web:1.0"+marker, 1)}
	const cutOff = "Automation Deployment shop/web: image automation no longer updates " + container + "/image"
	entry := added("prod/kustomization.yaml", "images:\n  - name: shop/web\n    newTag: \"1.10\"")
	other := files{
		"base/kustomization.yaml": "resources: [web.yaml, till.yaml]\n",
		"base/till.yaml":          "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: till}\nspec:\n  template:\n    tag: '1.0'" + marker + "\n",
	}
	run(t, map[string]scenario{
		"an override cuts it off": {files: overlays().with(automated), owner: prod, fields: image, edit: entry, consequences: []string{cutOff}},
		"an edit in place does not": {
			files: base.with(automated), owner: application("prod", "base"), fields: image,
			edit: "base/web.yaml\n-          image: shop/web:1.0" + marker + "\n+          image: shop/web:1.10" + marker,
		},
		"another workload's is no matter": {files: overlays().with(other), owner: prod, fields: image, edit: entry},
	})
}

func TestRepeatedKeysInAnApplicationsValues(t *testing.T) {
	template := application("shop", "chart", "helm:", "  values: |", "    count: {{ .Values.size }}", "    {{- with .Values.extra }}{{ toYaml . | nindent 8 }}{{ end }}")
	till := strings.Replace(template, "name: shop", "name: till", 1)
	till, _, _ = strings.Cut(till, "        {{- with")
	repository := chart.with(parentChart("size: 2\nextra: {}\n", template+"---\n"+till))
	owner := application("shop", "chart", `helm: {values: "count: 2"}`) + "---\n" + application("root", "root")
	result, err := writeback.Plan(t.Context(), scenario{files: repository, owner: owner}.request(t))
	if err == nil && strings.Contains(result.Diff, "extra") {
		t.Fatalf("the values hold count twice after\n%s", result.Diff)
	}
}
