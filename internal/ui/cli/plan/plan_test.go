package plan_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/integrations/argocd"
	"github.com/countersign/countersign/integrations/configsync"
	"github.com/countersign/countersign/integrations/flux"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/plan"
)

const (
	web = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 2 # enough\n  paused: false\n"
	app = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  destination: {namespace: shop}
  source: {repoURL: 'https://git.example/org/gitops', path: app}
`
	kustomization = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: main}
  path: ./app
`
	scale = `apiVersion: countersign.dev/v1alpha1
kind: ObjectPatch
metadata: {name: scale, namespace: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  patch: {spec: {replicas: 3}}
`
	proposal = `apiVersion: countersign.dev/v1alpha1
kind: Proposal
metadata: {name: calm, namespace: agents}
spec:
  title: Calm the shop
  patches:
    - {namespace: shop, targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, patch: {spec: {replicas: 3}}}
    - {namespace: shop, targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, patch: {spec: {paused: true}}}
`
)

type files map[string]string

// checkout is a repository whose owner is in owner.yaml.
type checkout struct {
	*testing.T
	dir string
}

func newCheckout(t *testing.T, more files) checkout {
	c, all := checkout{t, t.TempDir()}, files{"app/web.yaml": web, "owner.yaml": app}
	maps.Copy(all, more)
	for name, text := range all {
		name = filepath.Join(c.dir, name)
		c.must(os.MkdirAll(filepath.Dir(name), 0o755))
		c.must(os.WriteFile(name, []byte(text), 0o640))
	}
	return c
}

func (c checkout) must(err error) {
	if c.Helper(); err != nil {
		c.Fatal(err)
	}
}

func (c checkout) files() files {
	all := files{}
	c.must(fs.WalkDir(os.DirFS(c.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(c.dir, name))
		all[name] = string(content)
		return err
	}))
	return all
}

func (c checkout) has(name, want string) {
	if c.Helper(); c.files()[name] != want {
		c.Errorf("%s is\n%s\nwant\n%s", name, c.files()[name], want)
	}
}

// plan runs the command, and checks its exit code and that standard error says something.
func (c checkout) plan(patch string, code int, says string, args ...string) (stdout string) {
	c.Helper()
	cmd := plan.Command(func(objects gitops.Cluster) gitops.Finder {
		return gitops.Finder{Tools: []gitops.Tool{&argocd.Tool{Cluster: objects}, &flux.Tool{Cluster: objects}, &configsync.Tool{Cluster: objects}}}
	})
	var out, errs bytes.Buffer
	cmd.SetIn(strings.NewReader(patch))
	cmd.SetOut(&out)
	cmd.SetErr(&errs)
	cmd.SetArgs(append([]string{"--repo", c.dir, "--owner", filepath.Join(c.dir, "owner.yaml"), "-f", "-"}, args...))
	if got := cli.Run(c.Context(), cmd); got != code || !strings.Contains(errs.String(), says) {
		c.Fatalf("exit %d with\n%s%s\nwant %d and %q", got, &out, &errs, code, says)
	}
	return out.String()
}

func TestPrintsADiffThatGitApplies(t *testing.T) {
	windows := "\ufeff" + strings.ReplaceAll(web, "\n", "\r\n")
	c := newCheckout(t, files{"app/web.yaml": windows})
	diff := c.plan(scale, 0, "-  replicas: 2\n+  replicas: 3")
	c.has("app/web.yaml", windows)
	apply := exec.CommandContext(t.Context(), "git", "apply")
	apply.Dir, apply.Stdin = c.dir, strings.NewReader(diff)
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("git apply: %v: %s", err, out)
	}
	c.has("app/web.yaml", strings.Replace(windows, "2 #", "3 #", 1))
}

func TestWritesAProposalOnce(t *testing.T) {
	c := newCheckout(t, nil)
	creating := proposal + "  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: flags, namespace: shop}}]\n"
	c.plan(creating, 0, "Wrote app/configmap-flags.yaml, app/web.yaml.", "--write")
	want := files{
		"owner.yaml": app, "app/web.yaml": strings.NewReplacer("2 #", "3 #", "false", "true").Replace(web),
		"app/configmap-flags.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: flags\n  namespace: shop\n",
	}
	if diff := c.plan(creating, 0, "Nothing to edit", "--write"); diff != "" || !maps.Equal(c.files(), want) {
		t.Errorf("the second run prints %q and leaves %q", diff, c.files())
	}
	if info, err := os.Stat(filepath.Join(c.dir, "app/web.yaml")); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the file's mode is not kept: %v, %v", info, err)
	}
}

func TestARefusalWritesNothing(t *testing.T) {
	c := newCheckout(t, files{"app/web.yaml": web + "  selector: &shared {a: b}\n  other: *shared\n"})
	before := c.files()
	refused := strings.Replace(proposal, "paused: true", "selector: {a: c}", 1)
	if diff := c.plan(refused, 3, "+    a: c\ncountersign: refused: app/web.yaml cannot be edited", "--write"); diff != "" || !maps.Equal(c.files(), before) {
		t.Errorf("it prints %q and leaves %q", diff, c.files())
	}
	var report plan.Report
	c.must(json.Unmarshal([]byte(c.plan(refused, 3, "anchor", "-o", "json")), &report))
	if report.Refusal == nil || !strings.Contains(report.Refusal.Reason, "anchor") || report.Diff != "" {
		t.Errorf("got %+v", report)
	}
}

func TestTakesTheOwnerThatRendersTheTarget(t *testing.T) {
	other := strings.NewReplacer("name: shop", "name: other", "./app", "./other").Replace(kustomization)
	c := newCheckout(t, files{"owner.yaml": other + "---\n" + kustomization, "other/empty.yaml": ""})
	c.plan(scale, 0, "Wrote app/web.yaml.", "--write")
}

func TestErrors(t *testing.T) {
	c := newCheckout(t, files{"broken.yaml": "a: [\n"})
	for says, args := range map[string][]string{
		"are all needed":      {"--repo", ""},
		"use pull-request or": {"--remedy", "hope"},
		"open the repository": {"--repo", filepath.Join(c.dir, "absent")},
		"no such file":        {"--owner", filepath.Join(c.dir, "absent")},
		"holds no Argo CD":    {"--owner", filepath.Join(c.dir, "app/web.yaml")},
		"broken.yaml: ":       {"--owner", filepath.Join(c.dir, "broken.yaml")},
		"raise --timeout":     {"--timeout", "0s"},
	} {
		c.plan(scale, 1, says, args...)
	}
	for says, patch := range map[string]string{
		"is not a Proposal":             web,
		"spec.patch":                    strings.Replace(scale, "  patch: {spec: {replicas: 3}}\n", "", 1),
		"Secret":                        strings.Replace(scale, "apps/v1, kind: Deployment", "v1, kind: Secret", 1),
		"no patches":                    strings.Split(proposal, "  patches")[0],
		"needs apiVersion":              proposal + "  objects: [{kind: ConfigMap}]\n",
		"spec.objects[0].metadata.name": proposal + "  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: ../x}}]\n",
		"metadata.namespace: Invalid":   strings.Replace(scale, "namespace: shop", "namespace: ../x", 1),
	} {
		c.plan(patch, 1, says)
	}
}

func TestTheOwnersFileIsReadAsAPatchIs(t *testing.T) {
	for says, owner := range map[string]string{
		"(line 1 is a Markdown fence)":            "```yaml\n" + app + "```\n",
		"(line 5 is indented with a tab)":         strings.Replace(app, "  destination", "\tdestination", 1),
		"(line 2 has a no-break space)":           strings.Replace(app, "kind: ", "kind:\u00a0", 1),
		"line 7 is indented with no-break spaces": app + "\u00a0\u00a0project: shop\n",
		`mapping key "kind" already defined`:      app + "kind: Application\n",
		"line 2: it is not valid JSON":            "{\"kind\":\n None}",
		"save it as UTF-8":                        app + "# \xf6\n",
	} {
		newCheckout(t, files{"owner.yaml": owner}).plan(scale, 1, says)
	}
	withCR := strings.NewReplacer("\n", "\r").Replace
	owner := withCR("apiVersion: v1\nkind: ConfigMap\n---\n" + app)
	newCheckout(t, files{"owner.yaml": owner}).plan(withCR(scale), 0, "+  replicas: 3")
}

func TestStopsAtTheMemoryLimit(t *testing.T) {
	c := newCheckout(t, files{"app/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n", "app/templates/web.yaml": web + "{{ range until 300000 }}{{ end }}"})
	c.plan(scale, 1, "more than 1Mi of memory", "--max-memory", "1Mi")
}

func TestIgnoreRules(t *testing.T) {
	rule := []string{"--remedy", "ignore-rule", "--write"}
	t.Run("Argo CD", func(t *testing.T) {
		c := newCheckout(t, nil)
		c.plan(scale, 0, "Git no longer controls /spec/replicas", rule...)
		const comment = "# countersign: ObjectPatch scale owns /spec/replicas of Deployment shop/web; Git does not.\n"
		want := app + `  ignoreDifferences:
    ` + comment + `    # countersign: Reason: Patch Deployment shop/web
    - group: apps
      kind: Deployment
      name: web
      namespace: shop
      jsonPointers:
        - /spec/replicas
  ` + comment + `  # countersign: Reason: Patch Deployment shop/web
  syncPolicy:
    syncOptions:
      - RespectIgnoreDifferences=true
`
		c.has("owner.yaml", want)
		c.plan(scale, 0, "An ignoreDifferences rule covers this field", rule...)
		c.has("owner.yaml", want)
		c.has("app/web.yaml", web)
	})
	t.Run("Flux, for two patches", func(t *testing.T) {
		c := newCheckout(t, files{"owner.yaml": kustomization})
		c.plan(proposal, 0, "/spec/replicas is sensitive", rule...)
		entry := func(path string) string {
			return "    # countersign: Proposal calm owns " + path + " of Deployment shop/web; Git does not.\n    # countersign: Reason: Calm the shop\n" +
				"    - target:\n        group: apps\n        kind: Deployment\n        name: web\n        namespace: shop\n      paths:\n        - " + path + "\n"
		}
		c.has("owner.yaml", kustomization+"  ignore:\n"+entry("/spec/replicas")+entry("/spec/paused"))
	})
	t.Run("a generated Application", func(t *testing.T) {
		const set = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet, namespace: argocd}
spec:
  goTemplate: true
  generators: [{list: {elements: [{name: shop}, {name: blog}]}}]
  template:
    metadata: {name: '{{ .name }}'}
    spec:
      source: {repoURL: 'https://git.example/org/gitops', path: app}
`
		child := strings.Replace(app, "namespace: argocd", "namespace: argocd, ownerReferences: [{kind: ApplicationSet, name: fleet, controller: true}]", 1)
		exported := filepath.Join(newCheckout(t, files{"owner.yaml": child + "---\n" + set}).dir, "owner.yaml")
		c := newCheckout(t, files{"owner.yaml": set})
		c.plan(scale, 0, "Only Application shop changes", append(rule, "--owner", exported)...)
		if added, kept := strings.CutPrefix(c.files()["owner.yaml"], set); !kept || !strings.Contains(added, "Git does not.") || !strings.Contains(added, "templatePatch: |") {
			t.Errorf("the ApplicationSet is now\n%s", c.files()["owner.yaml"])
		}
	})
	t.Run("rules that would wake", func(t *testing.T) {
		newCheckout(t, files{"owner.yaml": app + "  ignoreDifferences: [{kind: Service, jsonPointers: [/spec/ports]}]\n"}).plan(scale, 0, "begins to act on syncs too", rule...)
	})
	t.Run("refusals", func(t *testing.T) {
		c := newCheckout(t, files{"owner.yaml": kustomization})
		c.plan(strings.Replace(scale, "replicas: 3", "minReadySeconds: 3", 1), 3, "nothing to ignore", rule...)
		c.plan(strings.Replace(scale, "replicas: 3", "replicas: null", 1), 3, "brings a deleted field back", rule...)
		c.plan(proposal+"  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]\n", 3, "creates objects", rule...)
		elsewhere := filepath.Join(newCheckout(t, nil).dir, "owner.yaml")
		c.plan(scale, 3, "does not declare it", append(rule, "--owner", elsewhere)...)
		sync := "apiVersion: configsync.gke.io/v1beta1\nkind: RepoSync\nmetadata: {name: repo-sync, namespace: shop}\nspec: {git: {repo: 'https://git.example/r', dir: app}}\n"
		newCheckout(t, files{"owner.yaml": sync}).plan(scale, 3, "Config Sync", rule...)
	})
}
