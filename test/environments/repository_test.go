package environments

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing/fstest"

	"github.com/countersign/countersign/test/judge"
)

const url = "https://git.example.com/acme/deploy.git"

// repository is a generated repository, and the truth about it.
type repository struct {
	*rand.Rand
	files      fstest.MapFS
	envs, apps []string
	// roots are what someone installs, whether or not Git says so.
	roots []judge.Root
	// traits tell a reader of a failure what was drawn.
	traits []string
}

func newRepository(random *rand.Rand) *repository {
	return &repository{
		Rand: random, files: fstest.MapFS{},
		envs: []string{"prod", "dev", "staging"}[:2+random.IntN(2)], apps: []string{"web", "billing"}[:1+random.IntN(2)],
	}
}

func (r *repository) write(name, content string) {
	r.files[path.Clean(name)] = &fstest.MapFile{Data: []byte(content), Mode: 0o644}
}

func (r *repository) root(dir, values string) {
	r.roots = append(r.roots, judge.Root{Path: dir, Values: values})
}

func (r *repository) oneOf(traits ...string) string {
	trait := traits[r.IntN(len(traits))]
	r.traits = append(r.traits, trait)
	return trait
}

func (r *repository) maybe(trait string) bool {
	drawn := r.IntN(2) == 0
	if drawn {
		r.traits = append(r.traits, trait)
	}
	return drawn
}

func indent(spaces int, text string) string {
	pad := strings.Repeat(" ", spaces)
	return pad + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+pad) + "\n"
}

// values returns some of the workload chart's values. The rest come from further down, which tempts an edit of a shared file.
func (r *repository) values(env string) string {
	values := "# Reviewed for " + env + ".\ntier: " + env + "\n"
	for _, setting := range []string{
		fmt.Sprintf("replicas: %d\n", 2+r.IntN(3)),
		fmt.Sprintf("image:\n  tag: \"1.%d\" # Promoted by hand.\n", r.IntN(3)),
		"resources:\n  requests:\n    cpu: 200m\n",
		"env:\n  LOG_LEVEL: warn\n",
	} {
		if r.IntN(3) == 0 {
			values += setting
		}
	}
	return values
}

func (r *repository) chart(name string) {
	r.write("charts/"+name+"/Chart.yaml", "apiVersion: v2\nname: "+name+"\nversion: 1.0.0\n")
}

// workloadCharts writes one chart for all applications or one for each, and returns each application's.
func (r *repository) workloadCharts() map[string]string {
	shared, checksum := r.maybe("one chart for all applications"), ""
	if r.maybe("a checksum") {
		checksum = `        checksum/config: {{ .Values.greeting | sha256sum }}` + "\n"
	}
	charts := map[string]string{}
	for _, app := range r.apps {
		name := app
		if shared {
			name = "service"
		}
		charts[app] = "charts/" + name
		r.chart(name)
		r.write(charts[app]+"/values.yaml", chartDefaults)
		r.write(charts[app]+"/templates/workload.yaml", fmt.Sprintf(chartTemplate, checksum))
	}
	return charts
}

const chartDefaults = `tier: none
greeting: hello
replicas: 1
image:
  repository: example.com/service
  tag: "1.0"
podAnnotations: {}
resources:
  requests:
    cpu: 100m
env:
  LOG_LEVEL: info
`

const chartTemplate = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    tier: {{ .Values.tier }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
      annotations:
%s        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      containers:
        - name: app
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          env:
            {{- range $name, $value := .Values.env }}
            - name: {{ $name }}
              value: {{ $value | quote }}
            {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  GREETING: {{ .Values.greeting | quote }}
`

func deployment(name, replicas, tag, level string) string {
	return fmt.Sprintf(`# Every environment starts from this.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
  replicas: %[2]s
  selector:
    matchLabels:
      app: %[1]s
  template:
    metadata:
      labels:
        app: %[1]s
    spec:
      containers:
        - name: app
          image: example.com/%[1]s:%[3]s
          resources:
            requests:
              cpu: 100m
          env:
            - name: LOG_LEVEL
              value: %[4]s
`, name, replicas, tag, level)
}

// overlay writes an environment's kustomization over an application's base, with some settings of its own.
func (r *repository) overlay(dir, base, app string) {
	k := "namespace: shop\nresources:\n  - " + base + "\n"
	if r.IntN(3) == 0 {
		k += "images:\n  - name: example.com/" + app + "\n    newTag: v2 # Promoted by hand.\n"
	}
	if r.IntN(3) == 0 {
		k += "patches:\n  - path: size.yaml\n"
		r.write(dir+"/size.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: "+app+"\nspec:\n  replicas: 4\n")
	}
	r.write(dir+"/kustomization.yaml", k)
}
