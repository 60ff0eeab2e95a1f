package writeback_test

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

const scaled = "\n-  replicas: 2 # enough\n+  replicas: 3 # enough"

var (
	plain = files{"app/web.yaml": deployment}
	shop  = application("shop", "app")
)

func rootSync(spec ...string) string {
	return "apiVersion: configsync.gke.io/v1beta1\nkind: RootSync\nmetadata: {name: root-sync}\nspec:\n  git: {repo: '" + repoURL + "', dir: /app}\n" + lines("  ", spec)
}

func TestPlainDirectories(t *testing.T) {
	namespace := "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n"
	run(t, map[string]scenario{
		"Argo CD":     {files: plain, owner: shop, edit: "app/web.yaml" + scaled},
		"Flux":        {files: files{"app/deep/web.yml": deployment, "app/x.json": "{"}, owner: kustomization("shop", "./app", "targetNamespace: shop"), edit: "app/deep/web.yml" + scaled},
		"Config Sync": {files: files{"app/namespaces/shop/web.yaml": deployment, "app/namespaces/shop/ns.yaml": namespace}, owner: rootSync(), edit: "app/namespaces/shop/web.yaml" + scaled},
		"the root":    {files: files{"web.yaml": deployment}, owner: application("shop", "."), edit: "web.yaml" + scaled},
		"the right one of several documents": {
			files: files{"app/all.yaml": strings.Replace(deployment, "name: web\nspec:\n  replicas: 2 # enough", "name: web\n  namespace: other\nspec:\n  replicas: 2", 1) + "---\n---\n" + deployment},
			owner: shop, edit: "app/all.yaml" + scaled,
		},
		"a List in JSON": {
			files: files{"app/all.json": "{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{\"apiVersion\": \"apps/v1\", \"kind\": \"Deployment\", \"metadata\": {\"name\": \"web\"},\n\"spec\": {\"replicas\": 2}}]}\n"},
			owner: shop, edit: "app/all.json\n-\"spec\": {\"replicas\": 2}}]}\n+\"spec\": {\"replicas\": 3}}]}",
		},
		"a BOM and CRLF": {files: files{"app/web.yaml": "\ufeff" + strings.ReplaceAll(deployment, "\n", "\r\n")}, owner: shop, edit: "app/web.yaml\n-  replicas: 2 # enough\r\n+  replicas: 3 # enough"},
		"recurse, include, exclude and skipped files": {
			files: files{"app/a/web.yaml": deployment, "app/old/web.yaml": deployment, "app/web.yml": deployment, "app/b/web.yaml": "# +argocd:skip-file-rendering\n" + deployment},
			owner: application("shop", "app", "directory: {recurse: true, include: '*.yaml', exclude: '{old,older}/*'}"), edit: "app/a/web.yaml" + scaled,
		},
		"files that Flux ignores": {
			files: files{"app/web.yaml": deployment, "app/old/web.yaml": deployment, "app/.sourceignore": "old/\n", "app/copy.yaml": deployment},
			owner: kustomization("shop", "app") + "---\n" + gitRepository("ignore: copy.yaml"), edit: "app/web.yaml" + scaled,
		},
		"the hydrator's dry source":    {files: plain, owner: shop + "  sourceHydrator:\n    drySource: {repoURL: 'git@git.example:org/gitops', path: app}\n", edit: "app/web.yaml" + scaled},
		"a link inside the repository": {files: files{"lib/web.yaml": deployment}, links: files{"app/web.yaml": "../lib/web.yaml"}, owner: shop, edit: "lib/web.yaml" + scaled},
		"an ExternalArtifact": {
			files: plain, edit: "app/web.yaml" + scaled,
			owner: strings.Replace(kustomization("shop", "./"), "GitRepository, name: main", "ExternalArtifact, name: web", 1) + `---
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: split, namespace: flux-system}
spec:
  sources: [{alias: repo, kind: GitRepository, name: main}]
  artifacts: [{name: web, copy: [{from: "@repo/app/**", to: "@artifact/"}]}]
`,
		},
	})
}

func TestWhatIsWritten(t *testing.T) {
	ports := `[{"containerPort":80,"protocol":"TCP"}]`
	run(t, map[string]scenario{
		"a quantity that Git spells differently is declared": {files: plain, owner: shop, fields: field(container+"/resources/limits/cpu", `"1"`, `"500m"`)},
		"the proposer's spelling": {
			files: plain, owner: shop, fields: field(container+"/resources/limits/cpu", `"500m"`, `"1500m"`),
			spec: `jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/limits/cpu, selector: 'item.name == "app"', value: 1.5}]`,
			edit: "app/web.yaml\n-              cpu: 0.5\n+              cpu: 1.5",
		},
		"no server defaults": {
			files: plain, owner: shop, fields: field(container+"/ports", "", ports),
			spec: `jsonPatch: [{op: add, path: /spec/template/spec/containers/@/ports, selector: 'item.name == "app"', value: [{containerPort: 80}]}]`,
			edit: "app/web.yaml\n+          ports:\n+            - containerPort: 80",
		},
		"only what was approved, whatever the spec adds": {files: plain, owner: shop, fields: replicas, spec: "patch: {spec: {replicas: 3, paused: true}}", edit: "app/web.yaml" + scaled},
		"no side effects": {files: plain, owner: shop, fields: append(field("/spec/replicas", "2", "3"), v1.FieldChange{Path: "/spec/x", After: "1", SideEffect: true}), edit: "app/web.yaml" + scaled},
		"a spec alone, with an addition and a removal": {
			files: plain, owner: shop, spec: `patch: {metadata: {labels: {example.com/on: "true"}}, spec: {replicas: null}}`,
			edit: "app/web.yaml\n+  labels:\n+    example.com/on: \"true\"\n-  replicas: 2 # enough",
		},
		"a new list item by key": {files: plain, owner: shop, fields: field(container+"/env/[name=A]", "", `{"name":"A","value":"1"}`), edit: "app/web.yaml\n+          env:\n+            - name: A\n+              value: \"1\""},
	})
}

func TestIgnoreRulesInGit(t *testing.T) {
	theirs, ours := `{"jsonPointers":["/a"],"kind":"Service"}`, `{"jsonPointers":["/spec/replicas"],"kind":"Deployment"}`
	child := shop + "  ignoreDifferences:\n    - {kind: Service, jsonPointers: [/a]} # theirs\n"
	rule := "    # countersign: the autoscaler owns it\n    - kind: Deployment\n      jsonPointers:\n        - /spec/replicas\n"
	target := v1.ObjectRef{APIVersion: "argoproj.io/v1alpha1", Kind: "Application", Namespace: "argocd", Name: "shop"}
	marked := func(sign string) string {
		return "apps/shop.yaml\n" + lines(sign, strings.Split(strings.TrimSuffix(rule, "\n"), "\n"))
	}
	comment := func(r *writeback.Request) { r.Changes[0].Comment = "the autoscaler owns it" }
	root := application("root", "apps")
	shared := files{"base/shop.yaml": child, "base/kustomization.yaml": "resources: [shop.yaml]\n", "staging/kustomization.yaml": overlay}
	ofApps := files{"apps/Chart.yaml": chart["chart/Chart.yaml"], "apps/templates/shop.yaml": shop + "  {{- with .Values.rules }}\n  ignoreDifferences: {{ toJson . }}\n  {{- end }}\n"}
	const rulePatch = `
patches:
  # countersign: the autoscaler owns it
  - target:
      kind: Application
      name: shop
    patch: |-
      - op: add
        path: /spec/ignoreDifferences/-
        value:
          kind: Deployment
          jsonPointers:
            - /spec/replicas
`
	run(t, map[string]scenario{
		"added with a comment": {
			files: files{"apps/shop.yaml": child}, owner: root, target: target, adjust: comment,
			fields: field("/spec/ignoreDifferences", "["+theirs+"]", "["+theirs+","+ours+"]"), edit: marked("+"),
		},
		"removed with its comment": {
			files: files{"apps/shop.yaml": child + rule}, owner: root, target: target,
			fields: field("/spec/ignoreDifferences", "["+theirs+","+ours+"]", "["+theirs+"]"), edit: marked("-"),
		},
		"added by a patch, where the manifest is shared": {
			files: shared.with(files{"prod/kustomization.yaml": overlay}), owner: prod, target: target, adjust: comment,
			fields: field("/spec/ignoreDifferences", "["+theirs+"]", "["+theirs+","+ours+"]"), edit: added("prod/kustomization.yaml", rulePatch),
		},
		"removed with that patch": {
			files: shared.with(files{"prod/kustomization.yaml": overlay + rulePatch[1:]}), owner: prod, target: target,
			fields: field("/spec/ignoreDifferences", "["+theirs+","+ours+"]", "["+theirs+"]"), edit: strings.ReplaceAll(added("prod/kustomization.yaml", rulePatch), "\n+", "\n-"),
		},
		"added to a chart's values": {
			files: ofApps.with(files{"apps/values.yaml": "rules: []\n"}), owner: root, target: target, adjust: comment,
			fields: field("/spec/ignoreDifferences", "", "["+ours+"]"), edit: "apps/values.yaml\n-rules: []\n+rules:\n" + strings.ReplaceAll(marked("+")[len("apps/shop.yaml\n"):], "+  ", "+"),
		},
		"removed from a chart's values": {
			files: ofApps.with(files{"apps/values.yaml": "a: b\nrules:\n" + rule}), owner: root, target: target,
			fields: field("/spec/ignoreDifferences", "["+ours+"]", ""), edit: strings.Replace(marked("-"), "shop.yaml", "values.yaml\n-rules:", 1),
		},
		"the sync option is removed with the map and the comment that came with it": {
			files: files{"apps/shop.yaml": shop + "  # countersign: why\n  syncPolicy:\n    syncOptions: [A=true]\n"}, owner: root, target: target,
			fields: field("/spec/syncPolicy/syncOptions", `["A=true"]`, ""), edit: "apps/shop.yaml\n-  # countersign: why\n-  syncPolicy:\n-    syncOptions: [A=true]",
		},
		"a rule that Git has gained since is not dropped": {
			files: files{"apps/shop.yaml": child}, owner: root, target: target,
			fields: field("/spec/ignoreDifferences", "", "["+ours+"]"), refusal: "would drop them",
		},
		"a variable in another rule stays": {
			files:  files{"flux/shop.yaml": kustomization("shop", "app", "ignore:", "  - paths: ['/${SECRET}']")},
			owner:  kustomization("root", "flux", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"),
			target: v1.ObjectRef{APIVersion: "kustomize.toolkit.fluxcd.io/v1", Kind: "Kustomization", Namespace: "flux-system", Name: "shop"},
			fields: field("/spec/ignore", `[{"paths":["/hidden"]}]`, `[{"paths":["/hidden"]},{"paths":["/b"]}]`), edit: "flux/shop.yaml\n+    - paths:\n+        - /b",
		},
	})
}

func TestRefusals(t *testing.T) {
	replaced := func(old, replacement string) files {
		return files{"app/web.yaml": strings.Replace(deployment, old, replacement, 1)}
	}
	outside := checkout(t, files{"web.yaml": deployment})
	flux := kustomization("shop", "app") + "---\n"
	run(t, map[string]scenario{
		"SOPS":                     {files: files{"app/web.yaml": deployment + "sops: {mac: 'ENC[AES256_GCM,data:x]'}\n"}, owner: flux, refusal: "SOPS", byHand: "+  replicas: 3"},
		"SOPS in another document": {files: files{"app/web.yaml": deployment + "---\nsops: {mac: x}\n"}, owner: shop, refusal: "SOPS"},
		"a variable":               {files: replaced("2 #", "${N} #"), owner: kustomization("shop", "app", "postBuild: {substitute: {'N': '2'}}"), refusal: "${variable}", byHand: "-  replicas: ${N}"},
		"a variable from a Secret": {files: replaced("2 #", "${N:=2} #"), owner: kustomization("shop", "app", "postBuild: {substituteFrom: [{kind: Secret, name: s}]}"), refusal: "${variable}"},
		"a new value that would be substituted": {
			files: plain, owner: kustomization("shop", "app", "postBuild: {substitute: {a: b}}"), fields: field("/metadata/labels/x", "", `"a${a}"`), refusal: "No edit",
		},
		"Jsonnet":                {files: plain.with(files{"app/x.jsonnet": "{}"}), owner: shop, refusal: "Jsonnet"},
		"a plugin":               {files: plain, owner: application("shop", "app", "plugin: {}"), refusal: "plugin", byHand: "-  replicas: 2\n+  replicas: 3"},
		"a discovered plugin":    {files: plain, owner: shop + "status: {sourceType: Plugin}\n", refusal: "plugin"},
		"an OCI source":          {files: plain, owner: strings.Replace(flux, "GitRepository", "OCIRepository", 1), refusal: "OCIRepository main, not a Git"},
		"a bucket":               {files: plain, owner: strings.Replace(flux, "GitRepository", "Bucket", 1), refusal: "Bucket main, not a Git"},
		"Config Sync from OCI":   {files: plain, owner: rootSync("sourceType: oci"), refusal: "not a Git"},
		"another repository":     {files: plain, owner: strings.Replace(shop, "https://git.example/org", "https://me:secret@git.example/other", 1), refusal: "another repository, git.example/other/gitops."},
		"a pinned commit":        {files: plain, owner: application("shop", "app", "targetRevision: 0123456789abcdef0123456789abcdef01234567"), refusal: "pinned"},
		"a pinned tag":           {files: plain, owner: flux + gitRepository("ref: {branch: main, tag: stable}"), refusal: "pinned to stable"},
		"a shared anchor":        {files: replaced("2 # enough", "&n 2\n  minReadySeconds: *n"), owner: shop, refusal: "anchor"},
		"an object not in Git":   {files: replaced("name: web", "name: api"), owner: shop, refusal: "does not render Deployment shop/web from this repository. Among what it renders: Deployment shop/api."},
		"an object twice":        {files: plain.with(files{"app/copy.yaml": deployment}), owner: shop, refusal: "2 times"},
		"a broken manifest":      {files: plain.with(files{"app/bad.yaml": "apiVersion: [\n"}), owner: shop, refusal: "app/bad.yaml"},
		"an inherited manifest":  {files: files{"app/namespaces/team/web.yaml": deployment}, owner: rootSync(), refusal: "several namespaces"},
		"an injected container":  {files: plain, owner: shop, fields: field("/spec/template/spec/containers/[name=mesh]/image", `"a"`, `"b"`), refusal: "does not declare"},
		"an index that moved":    {files: plain, owner: shop, fields: field("/spec/template/spec/containers/0/image", `"mesh:1"`, `"mesh:2"`), refusal: "may be another one"},
		"another API version":    {files: replaced("apps/v1", "apps/v1beta1"), owner: shop, fields: field("/spec/paused", "", "true"), refusal: "apps/v1beta1"},
		"a path that climbs out": {files: plain, owner: application("shop", "../"+filepath.Base(outside)), refusal: "out of the repository"},
		"a link that leads out":  {links: files{"app/web.yaml": filepath.Join(outside, "web.yaml")}, owner: shop, refusal: "out of the repository"},
		"a loop of links":        {links: files{"app/web.yaml": "web.yaml"}, owner: shop, refusal: "loop"},
		"a later source that is elsewhere": {
			files: plain, refusal: "another repository",
			owner: shop + "  sources: [{repoURL: '" + repoURL + "', path: app}, {repoURL: 'https://git.example/org/other', path: x}]\n",
		},
	})
}

func TestAutoscalers(t *testing.T) {
	scaler := plain.with(files{"app/hpa.yaml": "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\nspec:\n  scaleTargetRef: {kind: Deployment, name: web}\n"})
	run(t, map[string]scenario{
		"one in Git":         {files: scaler, owner: shop, refusal: "HorizontalPodAutoscaler web sets /spec/replicas", byHand: "-  replicas: 2 # enough\n   template"},
		"one in the cluster": {files: plain, owner: shop, adjust: func(r *writeback.Request) { r.Autoscaled = map[string]string{"/spec/replicas": "KEDA"} }, refusal: "KEDA sets"},
		"removal on request": {files: scaler, owner: shop, adjust: func(r *writeback.Request) { r.RemoveAutoscaled = true }, edit: "app/web.yaml\n-  replicas: 2 # enough"},
	})
}

func TestCreatedObjects(t *testing.T) {
	add := func(r *writeback.Request) {
		r.Changes[0].Fields, r.Changes[0].Object = nil, objects(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: flags, namespace: shop, uid: x}\ndata: {a: 'on'}")[0]
	}
	manifest := "app/configmap-flags.yaml\n+apiVersion: v1\n+kind: ConfigMap\n+metadata:\n+  name: flags\n+  namespace: shop\n+data:\n+  a: \"on\""
	built := func(more string) files {
		return plain.with(files{"app/kustomization.yaml": "resources:\n- web.yaml\n" + more})
	}
	run(t, map[string]scenario{
		"in a directory":          {files: plain, owner: shop, adjust: add, edit: manifest},
		"in a kustomization":      {files: built(""), owner: shop, adjust: add, edit: manifest + "\napp/kustomization.yaml\n+- configmap-flags.yaml"},
		"a build that renames it": {files: built("namePrefix: x-\n"), owner: shop, adjust: add, refusal: "x-flags", byHand: "+kind: ConfigMap"},
		"a shared directory":      {files: plain.with(files{"other.yaml": application("other", "app")}), owner: shop, adjust: add, refusal: "also used by Application argocd/other"},
		"a taken file name":       {files: plain, links: files{"app/configmap-flags.yaml": "web.yaml"}, owner: shop, adjust: add, refusal: "exists"},
	})
}

func TestRequestAndResultSurviveJSON(t *testing.T) {
	var request writeback.Request
	text, _ := json.Marshal(scenario{files: plain, owner: shop}.request(t))
	if err := json.Unmarshal(text, &request); err != nil {
		t.Fatal(err)
	}
	result, err := writeback.Plan(t.Context(), request)
	want := "--- Deployment shop/web\n+++ Deployment shop/web\n@@ -1,2 +1,2 @@\n spec:\n-  replicas: 2\n+  replicas: 3\n"
	if err != nil || result.RenderedDiff != want {
		t.Fatalf("got %+v, %v", result, err)
	}
	var copied writeback.Result
	if text, _ = json.Marshal(result); json.Unmarshal(text, &copied) != nil || !reflect.DeepEqual(&copied, result) {
		t.Errorf("got %+v, want %+v", copied, result)
	}
}

func TestErrorsAreNotRefusals(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := writeback.Plan(stopped, scenario{files: plain, owner: shop}.request(t)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	for want, s := range map[string]scenario{
		"must be an Argo CD":  {owner: deployment},
		"not JSON":            {files: plain, owner: shop, fields: field("/spec/replicas", "2", "three")},
		"holds no change":     {owner: shop, fields: []v1.FieldChange{}},
		"open the repository": {owner: shop, adjust: func(r *writeback.Request) { r.Dir += "/absent" }},
	} {
		_, err := writeback.Plan(t.Context(), s.request(t))
		if _, refused := errors.AsType[*writeback.Refusal](err); refused || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %#v, want %q", err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(application("eu", "app"), ""), "\x00") + "\x00"
	run(t, map[string]scenario{
		"a number in quotes":     {files: plain, owner: shop, fields: field("/spec/replicas", "2", `"3"`), refusal: "spec.replicas of type int32"},
		"another user in UTF-16": {files: plain.with(files{"eu.yaml": utf16}), owner: shop, refusal: "Application argocd/eu"},
	})
}
