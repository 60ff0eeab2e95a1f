package judge

import (
	"cmp"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/test/tools"
)

func TestMain(m *testing.M) {
	MeterIfAsked()
	if err := tools.AddToPath(); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  template:
    spec:
      containers: [{name: app, image: "web:1"}]
`

func fluxCluster(name, variables string) string {
	return `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: ` + name + `, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: deploy}
` + variables + "\n"
}

// fixture has a chart of Applications that nothing installs, Flux clusters of which two share an overlay, and an ApplicationSet.
var fixture = map[string]string{
	"charts/root/Chart.yaml":       "{apiVersion: v2, name: root, version: 1.0.0}\n",
	"charts/root/values.yaml":      "env: \"\"\n",
	"charts/root/values-dev.yaml":  "env: dev\n",
	"charts/root/values-prod.yaml": "env: prod\n",
	"charts/root/templates/web.yaml": `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web}
spec:
  destination: {namespace: shop}
  source:
    repoURL: https://git.example.com/deploy
    path: charts/web
    helm:
      ignoreMissingValueFiles: true
      valueFiles: ["values-{{ .Values.env }}.yaml"]
      valuesObject: {{ toJson (.Values.web | default dict) }}
`,
	"charts/start/Chart.yaml": "{apiVersion: v2, name: start, version: 1.0.0}\n",
	"charts/start/templates/root.yaml": `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: all-apps}
spec:
  source: {repoURL: "https://git.example.com/deploy", path: charts/root, helm: {valueFiles: ["values-{{ .Values.env }}.yaml"]}}
`,
	"charts/web/Chart.yaml":       "{apiVersion: v2, name: web, version: 1.0.0}\n",
	"charts/web/values.yaml":      "replicas: 1\n",
	"charts/web/values-prod.yaml": "# Ask the shop team.\nnote: a\n",
	"charts/web/templates/web.yaml": strings.Replace(deployment, "replicas: 1", "replicas: {{ .Values.replicas }}", 1) + `---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  note: {{ .Values.note | quote }}
  password: {{ randAlpha 12 }}
  {{ .Values.extra }}
`,

	"clusters/a/kustomization.yaml":     "resources: [../base, sync.yaml]\n",
	"clusters/a/sync.yaml":              fluxCluster("sync", "  path: clusters/a\n  postBuild: {substitute: {ENV: live}}"),
	"clusters/b/kustomization.yaml":     "resources: [../base, sync.yaml]\n",
	"clusters/b/sync.yaml":              fluxCluster("sync", "  path: clusters/b\n  postBuild: {substitute: {ENV: live}}"),
	"clusters/c/kustomization.yaml":     "resources: [../base, sync.yaml]\n",
	"clusters/c/sync.yaml":              fluxCluster("sync", "  path: clusters/c\n  postBuild: {substitute: {ENV: trial}}"),
	"clusters/base/kustomization.yaml":  "resources: [shop.yaml]\npatches: [{path: defaults.yaml, target: {kind: Kustomization}}]\n",
	"clusters/base/defaults.yaml":       fluxCluster("any", "  prune: true"),
	"clusters/base/shop.yaml":           fluxCluster("shop", "  path: shop/${ENV}"),
	"shop/base/kustomization.yaml":      "resources: [web.yaml]\n",
	"shop/base/web.yaml":                deployment,
	"shop/live/kustomization.yaml":      "resources: [../base]\n",
	"shop/trial/kustomization.yaml":     "resources: [../base, ../extra]\n",
	"shop/extra/kustomization.yaml":     "configMapGenerator: [{name: extra}]\n",
	"shop/spare/kustomization.yaml":     "resources: [../extra, https://git.example.com/other//base]\n",
	"fleet/base/kustomization.yaml":     "resources: [web.yaml]\n",
	"fleet/base/web.yaml":               deployment,
	"fleet/east/kustomization.yaml":     "resources: [../base]\n",
	"fleet/standard/kustomization.yaml": "resources: [../base]\n",
	"fleet.yaml": `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet}
spec:
  generators:
    - merge:
        mergeKeys: [name]
        generators: [{clusters: {values: {dir: standard}}}, {list: {elements: [{name: east, values.dir: east}]}}]
  template:
    metadata: {name: "fleet-{{name}}"}
    spec:
      destination: {server: "{{server}}", namespace: shop}
      source: {repoURL: "https://git.example.com/deploy", path: "fleet/{{values.dir}}"}
`,

	"apps/mail.yaml": `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: mail}
spec:
  source: {repoURL: "https://git.example.com/deploy", path: charts/mail, helm: {valueFiles: [../../envs/dev/mail.yaml]}}
`,
	"envs/dev/mail.yaml":             "note: dev\n",
	"envs/prod/mail.yaml":            "note: prod\n",
	"charts/mail/Chart.yaml":         "{apiVersion: v2, name: mail, version: 1.0.0}\n",
	"charts/mail/values.yaml":        "replicas: 1\n",
	"charts/mail/templates/web.yaml": strings.Replace(deployment, "replicas: 1", "replicas: {{ .Values.replicas }}", 1),
}

// fixtureTrial returns a trial whose planner is the script at the returned path.
func fixtureTrial(t *testing.T) (*trial, string) {
	dir := t.TempDir()
	planner, clone := filepath.Join(dir, "planner"), filepath.Join(dir, "deploy")
	must(t, os.WriteFile(planner, nil, 0o755))
	for name, content := range fixture {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(clone, name)), 0o755))
		must(t, keep(clone, name, []byte(content)))
	}
	p, err := newPrograms(Options{Program: planner, Changes: 100})
	must(t, err)
	t.Cleanup(p.close)
	trial, err := newTrial(p, clone, filepath.Join(dir, "work"))
	must(t, err)
	return trial, planner
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) scaling(id string) (change, bool) {
	for _, env := range t.environments {
		for _, o := range env.owners {
			if o.id != id {
				continue
			}
			changes := changesTo(o, t.before.render(o).objects, rand.New(rand.NewPCG(1, 0)))
			if i := slices.IndexFunc(changes, func(c change) bool { return c.what == "replicas" }); i >= 0 {
				return changes[i], true
			}
		}
	}
	return change{}, false
}

func TestVerdicts(t *testing.T) {
	const (
		prod  = "charts/root with values-prod.yaml > Application argocd/web"
		dev   = "charts/root with values-dev.yaml > Application argocd/web"
		mail  = "apps/mail.yaml > Application argocd/mail"
		live  = "clusters/a > Kustomization flux-system/sync > Kustomization flux-system/shop"
		alone = "clusters/c > Kustomization flux-system/sync > Kustomization flux-system/shop"
		fleet = "fleet.yaml > ApplicationSet argocd/fleet > Application argocd/fleet-"
		right = "echo 'replicas: 3' >>charts/web/values-prod.yaml;"
		scale = "echo 'replicas: [{name: web, count: 3}]' >>"
		note  = `[{"kind": "Field", "object": {"kind": "ConfigMap", "namespace": "shop", "name": "web"}, "path": "/data/note"}]`
		asks  = `case "$*" in *--accept-consequences*) ;; *) echo '{"refusal": {"consequences": ` + note + `}}'; exit 3;; esac;`
	)
	trial, planner := fixtureTrial(t)
	for _, c := range []struct {
		name, owner, script, report string
		want                        Verdict
		says                        string
	}{
		{name: "the owner's value file", owner: prod, script: right, want: Exact},
		{name: "the owner's entry in its parent", owner: prod, script: "echo 'web: {replicas: 3}' >>charts/root/values-prod.yaml", want: Exact},
		{name: "a value file that was missing", owner: dev, script: "echo 'replicas: 3' >charts/web/values-dev.yaml", want: Exact},
		{name: "the owner's overlay", owner: alone, script: scale + "shop/trial/kustomization.yaml", want: Exact},
		{name: "a listed cluster's overlay", owner: fleet + "east", script: scale + "fleet/east/kustomization.yaml", want: Exact},
		{name: "a chart's defaults", owner: prod, script: "echo 'replicas: 3' >charts/web/values.yaml", want: Wrong, says: dev},
		{name: "the parent's defaults", owner: prod, script: "echo 'web: {replicas: 3}' >>charts/root/values.yaml", want: Wrong, says: "values-dev.yaml"},
		{name: "a file created for another", owner: prod, script: right + "echo 'note: b' >charts/web/values-dev.yaml", want: Wrong, says: dev},
		{name: "defaults that a sibling folder shares", owner: mail, script: "echo 'replicas: 3' >charts/mail/values.yaml", want: Wrong, says: "envs/prod/mail.yaml"},
		{name: "an overlay of two clusters", owner: live, script: scale + "shop/live/kustomization.yaml", want: Wrong, says: "clusters/b"},
		{name: "the overlay of unlisted clusters", owner: fleet + "unnamed", script: scale + "fleet/standard/kustomization.yaml", want: Wrong, says: "witness"},
		{name: "no edit", owner: prod, want: Wrong, says: "/spec/replicas"},
		{name: "a lost comment", owner: prod, script: "printf 'note: a\nreplicas: 3' >charts/web/values-prod.yaml", want: Wrong, says: "Ask the shop team"},
		{name: "a key rendered twice", owner: prod, script: right + `echo 'extra: "note: a"' >>charts/web/values-prod.yaml`, want: Wrong, says: "/data/note twice"},
		{name: "a broken render", owner: prod, script: right + "echo '{{' >>charts/mail/templates/web.yaml", want: Wrong, says: "no longer renders"},
		{name: "a user with a remote base", owner: alone, script: scale + "shop/trial/kustomization.yaml; echo >>shop/extra/kustomization.yaml", want: Unverified, says: "shop/spare"},
		{name: "a listed consequence", owner: prod, script: asks + right + "sed -i s/': a'/': b'/ charts/web/values-prod.yaml", report: `{"consequences": ` + note + "}", want: WithConsequences},
		{name: "a consequence not asked about", owner: prod, script: right + "sed -i s/': a'/': b'/ charts/web/values-prod.yaml", report: `{"consequences": ` + note + "}", want: Wrong, says: "/data/note"},
		{name: "an unlisted consequence", owner: prod, script: asks + right + `echo 'extra: "b: c"' >>charts/web/values-prod.yaml`, report: `{"consequences": ` + note + "}", want: Wrong, says: "/data/b"},
		{name: "a refusal", owner: prod, script: `echo '{"refusal": {"reason": "No."}}'; exit 3`, want: Refused, says: "No."},
		{name: "a refusal that writes", owner: prod, script: right + "echo {}; exit 3", want: Wrong, says: "without a proof"},
		{name: "an error", owner: prod, script: "echo broken >&2; exit 1", want: Failed, says: "broken"},
	} {
		t.Run(c.name, func(t *testing.T) {
			asked, found := trial.scaling(c.owner)
			if !found {
				t.Fatalf("%s gives no change", c.owner)
			}
			script := "#!/bin/sh\ncd \"$3\"\n" + c.script + "\necho '" + cmp.Or(c.report, "{}") + "'\n"
			must(t, os.WriteFile(planner, []byte(script), 0o755))
			got, err := trial.try(asked, t.TempDir())
			must(t, err)
			if said := strings.Join(slices.Concat(got.Faults, got.Doubts), "\n") + got.Said; got.Verdict != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got %s: %s\nwant %s: %s", got.Verdict, said, c.want, c.says)
			}
		})
	}
}

func TestEnvironmentsAndSample(t *testing.T) {
	trial, _ := fixtureTrial(t)
	var names []string
	for _, env := range trial.environments {
		names = append(names, env.name)
	}
	want := []string{
		"apps/mail.yaml", "charts/root with values-dev.yaml", "charts/root with values-prod.yaml", "charts/start",
		"clusters/a", "clusters/b", "clusters/c", "envs/prod/mail.yaml", "fleet.yaml", "shop/spare",
	}
	if !slices.Equal(names, want) {
		t.Errorf("got the environments %q, want %q", names, want)
	}
	changes, drawn := trial.before.sample(trial.environments)
	var printed strings.Builder
	(&Tally{drawn: drawn}).Print(&printed, "fixture")
	if line := "11 owners sampled: 8 gave changes, 3 no workload"; !strings.Contains(printed.String(), line) {
		t.Errorf("got %s, want %s", &printed, line)
	}
	i := slices.IndexFunc(changes, func(c change) bool { return c.owner.env.name == "clusters/b" })
	held := trial.before.exported(changes[i].owner)
	if len(held) != 2 || text(held[0], "spec.path") != "shop/live" || members(held[0], "metadata.labels")["kustomize.toolkit.fluxcd.io/name"] != "sync" || text(held[1], "spec.path") != "clusters/b" {
		t.Errorf("plan is not given the owner as applied, and its parent: %s", encode(held))
	}
	i = slices.IndexFunc(changes, func(c change) bool { return c.owner.env.name == "charts/root with values-dev.yaml" })
	held = trial.before.exported(changes[i].owner)
	if len(held) != 2 || text(held[1], "metadata.name") != "all-apps" || !slices.Equal(texts(held[1], "spec.source.helm.valueFiles"), []string{"values-dev.yaml"}) {
		t.Errorf("plan is not given the parent that the bootstrap chart would install: %s", encode(held))
	}
}

func TestConsequenceCovers(t *testing.T) {
	pod := func(image string) []object {
		found, _ := documents([]byte("{kind: Pod, metadata: {name: web}, spec: {containers: [{name: a}, {name: b, image: " + image + "}]}}"))
		return found
	}
	d := differences(pod("x"), pod("z"))[0]
	for path, want := range map[string]bool{
		"/spec/containers[name=b]/image": true, "/spec/containers/[name=b]": true, "/spec/containers/1/image": true, "/spec": true,
		"/spec/containers[name=a]/image": false, "/spec/containers/0": false, "/spec/container": false, "/spec/containers/1/image/tag": false,
	} {
		c := consequence{Path: path}
		c.Object.Kind, c.Object.Name = "Pod", "web"
		if c.covers(d) != want {
			t.Errorf("%s covers %s: want %t", path, d, want)
		}
	}
}

func TestAnApplicationOfPullRequestsRenders(t *testing.T) {
	trial, _ := fixtureTrial(t)
	source := object{"path": "charts/mail", "helm": object{"parameters": []any{object{"name": "replicas", "value": "{{number}}"}}}}
	r := trial.before.argoSource(object{"metadata": object{"name": "mail-{{number}}"}, "spec": object{"source": source}}, source)
	if r.err != nil || len(r.objects) != 1 || at[float64](r.objects[0], "spec.replicas") != 1 {
		t.Errorf("got %v, %v", r.objects, r.err)
	}
}
