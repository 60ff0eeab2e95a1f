package gitops

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/fieldpath"
)

// Object builds a fixture from a YAML manifest and pairs of a path and a YAML value to set in it.
// An empty value removes. It panics on a mistake in the fixture.
func Object(manifest string, pairs ...string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := kjson.Unmarshal(toJSON(manifest), &obj.Object); err != nil {
		panic(err)
	}
	for i := 0; i < len(pairs); i += 2 {
		if err := fieldpath.Set(obj.Object, pairs[i], string(toJSON(pairs[i+1]))); err != nil {
			panic(err)
		}
	}
	return obj
}

func toJSON(text string) []byte {
	converted, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		panic(fmt.Errorf("%w in %s", err, text))
	}
	return converted
}

// Deployment is the manifest of shop/web, with two containers and no tool's marks.
const Deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {example.com/tier: bronze}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  strategy: {}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {pool: general}
      tolerations: [{key: spot, operator: Exists}]
      containers:
        - {name: app, image: "app:1", ports: [{containerPort: 80, protocol: TCP}], resources: {requests: {cpu: 100m}}}
        - {name: proxy, image: "proxy:1", resources: {requests: {cpu: 10m}}}
`

// Application is the manifest of a self-healing argocd/shop that lists Deployment.
const Application = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  source: {repoURL: "https://git.example.com/org/apps.git", path: shop, targetRevision: main}
  syncPolicy: {automated: {selfHeal: true}}
status:
  sync: {revision: "1111111111111111111111111111111111111111"}
  resources: [{group: apps, version: v1, kind: Deployment, namespace: shop, name: web, status: Synced}]
`

// Kustomization is the manifest of flux-system/shop, which lists Deployment and reads GitRepository.
const Kustomization = `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: flux-system}
spec: {interval: 10m, path: ./shop, sourceRef: {kind: GitRepository, name: apps}}
status:
  lastAppliedRevision: "main@sha1:2222222222222222222222222222222222222222"
  inventory: {entries: [{id: shop_web_apps_Deployment, v: v1}]}
`

// GitRepository is the manifest of flux-system/apps.
const GitRepository = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: apps, namespace: flux-system}
spec: {url: "ssh://git@git.example.com/org/apps", ref: {branch: main}}
`

// Paths of the tools' marks, for Object.
const (
	TrackingID    = "/metadata/annotations/argocd.argoproj.io~1tracking-id"
	FluxName      = "/metadata/labels/kustomize.toolkit.fluxcd.io~1name"
	FluxNamespace = "/metadata/labels/kustomize.toolkit.fluxcd.io~1namespace"
)

// Paths of Deployment's fields.
const (
	Tier = "/metadata/labels/example.com~1tier"
	CPU  = "/spec/template/spec/containers/[name=app]/resources/requests/cpu"
)
