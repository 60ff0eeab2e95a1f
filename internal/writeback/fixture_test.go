package writeback_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/render"
)

const (
	repoURL    = "https://git.example/org/gitops.git"
	container  = "/spec/template/spec/containers/[name=app]"
	deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2 # enough
  template:
    spec:
      containers:
        - name: proxy
          image: proxy:1
        - name: app
          image: shop/web:1.0
          resources:
            limits:
              cpu: 0.5
`
)

var (
	web      = v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}
	replicas = field("/spec/replicas", "2", "3")
)

type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func field(path, before, after string) []v1.FieldChange {
	return []v1.FieldChange{{Path: path, Before: before, After: after}}
}

// application returns an Application for the repository, with more lines of its source.
func application(name, path string, source ...string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: " + name + "\n  namespace: argocd\nspec:\n" +
		"  destination:\n    namespace: shop\n  source:\n    repoURL: " + repoURL + "\n    path: " + path + "\n" + lines("    ", source)
}

// kustomization returns a Flux Kustomization, with more lines of its spec.
func kustomization(name, path string, spec ...string) string {
	return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n  name: " + name + "\n  namespace: flux-system\nspec:\n" +
		"  sourceRef: {kind: GitRepository, name: main}\n  path: " + path + "\n" + lines("  ", spec)
}

func gitRepository(spec ...string) string {
	return "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: main, namespace: flux-system}\nspec:\n  url: " + repoURL + "\n" + lines("  ", spec)
}

func lines(indent string, text []string) (out string) {
	for _, line := range text {
		out += indent + line + "\n"
	}
	return out
}

// scenario is a repository, a change, and what must come of it.
type scenario struct {
	files  files
	links  files
	owner  string // the owner, then related objects
	target v1.ObjectRef
	fields []v1.FieldChange
	spec   string
	adjust func(*writeback.Request)

	edit         string // the files' names and their removed and added lines
	checked      []string
	consequences []string // each one's kind and description
	refusal      string
	byHand       string
}

func checkout(t testing.TB, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		write(t, dir, name, []byte(text))
	}
	return dir
}

func write(t testing.TB, dir, name string, content []byte) {
	t.Helper()
	name = filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, content, 0o644)); err != nil {
		t.Fatal(err)
	}
}

func objects(t testing.TB, text string) (all []*unstructured.Unstructured) {
	t.Helper()
	parsed, err := render.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range parsed {
		all = append(all, &unstructured.Unstructured{Object: object})
	}
	return all
}

func (s scenario) request(t testing.TB) writeback.Request {
	t.Helper()
	given := objects(t, s.owner)
	request := writeback.Request{Dir: checkout(t, s.files), RepoURL: repoURL, Owner: given[0], Related: given[1:], Changes: []writeback.Change{{Target: s.target, Fields: s.fields}}}
	if s.target.Kind == "" {
		request.Changes[0].Target = web
	}
	for name, target := range s.links {
		name = filepath.Join(request.Dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.Symlink(target, name)); err != nil {
			t.Fatal(err)
		}
	}
	if s.spec != "" {
		if err := yaml.Unmarshal([]byte(s.spec), &request.Changes[0].Spec); err != nil {
			t.Fatal(err)
		}
	} else if s.fields == nil {
		request.Changes[0].Fields = replicas
	}
	if s.adjust != nil {
		s.adjust(&request)
	}
	return request
}

// remote moves a scenario's chart to another repository, where its templates cannot be edited. The values stay in chart/prod.yaml.
func remote(t *testing.T, s scenario) scenario {
	const url = "https://git.example/org/charts"
	dir := checkout(t, s.files)
	_, status, _ := strings.Cut(s.owner, "status:")
	s.files = files{"chart/prod.yaml": s.files["chart/prod.yaml"]}
	s.owner = shop + "  sources:\n    - {repoURL: '" + url + "', path: chart, helm: {valueFiles: [$values/chart/prod.yaml]}}\n    - {repoURL: '" + repoURL + "', ref: values}\nstatus:" + status
	s.adjust = func(r *writeback.Request) { r.ChartDirs = map[string]string{url: dir} }
	return s
}

// changedLines reduces a diff to its files' names and its removed and added lines.
func changedLines(diff string) string {
	var kept []string
	for line := range strings.Lines(diff) {
		if name, ok := strings.CutPrefix(line, "+++ "); ok {
			kept = append(kept, strings.TrimPrefix(name, "b/"))
		} else if !strings.HasPrefix(line, "--- ") && (line[0] == '+' || line[0] == '-') {
			kept = append(kept, line)
		}
	}
	return strings.TrimSpace(strings.Join(kept, ""))
}

func diffOf(result *writeback.Result) string {
	if result == nil {
		return "no edit"
	}
	return result.Diff
}

// digestOf checks that a plan waits for these consequences to be accepted, and returns their digest.
func digestOf(t *testing.T, err error, want []string) string {
	t.Helper()
	refusal, ok := errors.AsType[*writeback.Refusal](err)
	if !ok {
		t.Fatalf("got %v, want consequences", err)
	}
	var got []string
	for _, c := range refusal.Consequences {
		got = append(got, string(c.Kind)+" "+writeback.Describe(c))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%v\n%s\ngot consequences %q, want %q", refusal, refusal.Diff, got, want)
	}
	return writeback.Digest(refusal.Consequences)
}

// run checks each scenario, that planning leaves the checkout alone, and that nothing is left to do once the edit is made.
func run(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			request := s.request(t)
			result, err := writeback.Plan(t.Context(), request)
			if s.consequences != nil {
				request.Accepted = digestOf(t, err, s.consequences)
				result, err = writeback.Plan(t.Context(), request)
			}
			if s.refusal != "" {
				refusal, ok := errors.AsType[*writeback.Refusal](err)
				if !ok || !strings.Contains(refusal.Reason, s.refusal) || refusal.Diff == "" || !strings.Contains(refusal.Diff, s.byHand) {
					t.Fatalf("got %s, %#v; want a refusal that says %q and shows %q", diffOf(result), err, s.refusal, s.byHand)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := changedLines(result.Diff); got != strings.TrimSpace(s.edit) {
				t.Fatalf("got\n%s\nwant\n%s", got, s.edit)
			}
			if s.checked != nil && !slices.Equal(result.Checked, s.checked) {
				t.Errorf("checked %q, want %q", result.Checked, s.checked)
			}
			for _, file := range result.Files {
				if now, _ := os.ReadFile(filepath.Join(request.Dir, file.Path)); string(now) != s.files[file.Path] || string(file.Before) != string(now) {
					t.Errorf("%s is not as it was", file.Path)
				}
				write(t, request.Dir, file.Path, file.After)
			}
			request.Changes[0].Target.Name = result.Targets[0].GetName() // A hashed name has changed.
			if again, err := writeback.Plan(t.Context(), request); err != nil || len(again.Files) > 0 {
				t.Errorf("planning again gives %+v, %v", again, err)
			}
		})
	}
}
