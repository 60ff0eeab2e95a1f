package planspeed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/tools"
)

const (
	url        = "https://git.example/org/fleet.git"
	components = 100
	clusters   = 4 // in each stage
	workloads  = 14
)

var stages = []string{"dev", "staging", "prod"}

// fleet returns 4,500 files. Each stage's root applies an overlay of 100 ApplicationSets, which give each cluster
// an overlay of its own, over the stage's, over a base with a CustomResourceDefinition of 250 KiB.
func fleet() fstest.MapFS {
	files := fstest.MapFS{}
	put := func(name, format string, arguments ...any) {
		files[name] = &fstest.MapFile{Data: fmt.Appendf(nil, format, arguments...)}
	}
	var sets, patches, elements strings.Builder
	for _, stage := range stages {
		for c := range clusters {
			fmt.Fprintf(&elements, "{name: %s-%d, values.dir: %[1]s-%[2]d}, ", stage, c)
		}
	}
	for i := range components {
		name := fmt.Sprintf("service-%02d", i)
		addComponent(put, name)
		put("argo/base/"+name+"/set.yaml", applicationSet, name, elements.String(), url)
		put("argo/base/"+name+"/kustomization.yaml", "resources: [set.yaml]\n")
		fmt.Fprintf(&sets, "  - ../base/%s\n", name)
		fmt.Fprintf(&patches, "  - {path: stage.yaml, target: {kind: ApplicationSet, name: %s}}\n", name)
	}
	for _, stage := range stages {
		put("argo/"+stage+"/kustomization.yaml", "resources:\n%spatches:\n%s", &sets, &patches)
		put("argo/"+stage+"/stage.yaml", "- {op: add, path: /spec/generators/0/merge/generators/0/clusters/values/stage, value: %s}\n", stage)
		put("roots/"+stage+".yaml", application, "root", "", "https://kubernetes.default.svc", url, "argo/"+stage)
	}
	return files
}

func addComponent(put func(name, format string, arguments ...any), name string) {
	dir, resources := "services/"+name, "resources:\n  - crd.yaml\n"
	var fields strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&fields, "            field%d:\n              type: string\n              description: %s\n", i, strings.Repeat("What it is for. ", 8))
	}
	put(dir+"/base/crd.yaml", definition, name, &fields)
	for i := range workloads {
		put(fmt.Sprintf("%s/base/%d.yaml", dir, i), workload, fmt.Sprint(name, "-", i))
		resources += fmt.Sprintf("  - %d.yaml\n", i)
	}
	put(dir+"/base/kustomization.yaml", "namespace: %s\n%s", name, resources)
	for _, stage := range stages {
		put(dir+"/"+stage+"/base/kustomization.yaml", "resources: [../../base]\nimages: [{name: example/app, newTag: %s}]\n", stage)
		for c := range clusters {
			cluster := fmt.Sprintf("%s/%s/%[2]s-%d", dir, stage, c)
			put(cluster+"/kustomization.yaml", "resources: [../base, settings.yaml]\n")
			put(cluster+"/settings.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: %s}\ndata: {cluster: '%d'}\n", name, c)
		}
	}
}

// BenchmarkPlan4500Files runs the program, as a person would, and then the kustomize program on the owner's folder.
func BenchmarkPlan4500Files(b *testing.B) {
	program, err := sandbox.Build(b.Context(), b.TempDir(), false)
	if err != nil {
		b.Fatal(err)
	}
	if err := tools.AddToPath(); err != nil {
		b.Fatal(err)
	}
	const folder = "services/service-42/prod/prod-1"
	generated := "ownerReferences: [{kind: ApplicationSet, name: service-42}]"
	owner := fmt.Sprintf(application, "service-42-prod-1", generated, "https://prod-1.example", url, folder)
	dir, files := b.TempDir(), fleet()
	inputs := fstest.MapFS{"owner.yaml": {Data: []byte(owner)}, "patch.yaml": {Data: []byte(change)}}
	if err := os.CopyFS(filepath.Join(dir, "repo"), files); err != nil {
		b.Fatal(err)
	}
	if err := os.CopyFS(dir, inputs); err != nil {
		b.Fatal(err)
	}
	count := len(files)
	runtime.GC() // A child's peak memory starts at what this process holds.

	var planning, building, peak float64
	for b.Loop() {
		diff, seconds, mebibytes := cost(b, dir, program, "plan", "--repo", "repo", "--owner", "owner.yaml", "-f", "patch.yaml")
		if !strings.HasPrefix(diff, "--- a/"+folder+"/kustomization.yaml") {
			b.Fatalf("the edit is not of the cluster's overlay:\n%s", diff)
		}
		planning, peak = planning+seconds, max(peak, mebibytes)
		_, seconds, _ = cost(b, dir, "kustomize", "build", "repo/"+folder)
		building += seconds
	}
	b.ReportMetric(float64(count), "files")
	b.ReportMetric(planning/float64(b.N), "CPU-s/plan")
	b.ReportMetric(planning/building, "builds/plan")
	b.ReportMetric(peak, "peak-MiB")
}

// cost runs a program, and returns its output, its seconds of CPU and its peak of resident memory.
func cost(b *testing.B, dir, program string, arguments ...string) (output string, seconds, mebibytes float64) {
	var stderr strings.Builder
	cmd := exec.CommandContext(b.Context(), program, arguments...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		b.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	state := cmd.ProcessState
	mebibytes = float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" { // It counts bytes.
		mebibytes /= 1024
	}
	return string(stdout), (state.UserTime() + state.SystemTime()).Seconds(), mebibytes
}

const application = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: argocd, %s}
spec:
  destination: {server: '%s'}
  source: {repoURL: '%s', path: %s}
`

const applicationSet = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: %[1]s, namespace: argocd}
spec:
  generators:
    - merge:
        mergeKeys: [name]
        generators:
          - clusters: {values: {root: services/%[1]s, stage: dev, dir: base}}
          - list: {elements: [%[2]s]}
  template:
    metadata: {name: '%[1]s-{{name}}'}
    spec:
      destination: {server: '{{server}}'}
      source: {repoURL: '%[3]s', path: '{{values.root}}/{{values.stage}}/{{values.dir}}'}
`

const definition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.%s.example}
spec:
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
%s`

const workload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
        - name: app
          image: example/app:1
          resources: {limits: {memory: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80}]}
`

const change = `apiVersion: countersign.dev/v1alpha1
kind: ObjectPatch
metadata: {name: memory, namespace: service-42}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: service-42-3}
  jsonPatch:
    - {op: replace, path: /spec/template/spec/containers/@/resources/limits/memory, selector: 'item.name == "app"', value: 2Gi}
`
