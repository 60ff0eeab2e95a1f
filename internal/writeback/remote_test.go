package writeback_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/hosts"
	"github.com/countersign/countersign/test/standins/github"
)

const threeReplicas = "+replicas:\n+  - name: web\n+    count: 3"

// upstream returns a Git host whose repository org/web holds the Deployment in base, and that repository's first commit.
func upstream(t *testing.T, more files) (server *github.Server, commit string) {
	server, err := github.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	content := files{"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": deployment}
	if _, commit, err = server.Commit("org/web", content.with(more)); err != nil {
		t.Fatal(err)
	}
	return server, commit
}

// onRemote is an overlay of one resource. The checkout has files of the same names as the base, which must stay as they are.
func onRemote(resource string, more ...string) scenario {
	return scenario{
		files: files{"app/kustomization.yaml": lines("", more) + "resources:\n  - " + resource + "\n", "base/web.yaml": deployment},
		owner: shop, edit: "app/kustomization.yaml\n" + threeReplicas,
		adjust: func(r *writeback.Request) { r.AllowedHosts = []string{"127.0.0.1:*"} },
	}
}

func (s scenario) refused(reason string) scenario {
	s.refusal = reason
	return s
}

func TestRemoteBases(t *testing.T) {
	server, commit := upstream(t, files{
		"labels/kustomization.yaml":   "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nreplicas: [{name: web, count: 2}]\n",
		"up/kustomization.yaml":       "resources: [../../base/web.yaml]\n",
		"sideways/kustomization.yaml": "resources: [../../countersign-checkout/base/web.yaml]\n",
		"disk/kustomization.yaml":     "resources: [" + checkout(t, files{"web.yaml": deployment}) + "/web.yaml]\n",
		"broken/kustomization.yaml":   "resources: [absent.yaml]\n",
		"program/kustomization.yaml":  "generators: [p.yaml]\n", "program/p.yaml": "apiVersion: example.com/v1\nkind: Program\n",
		"helm/kustomization.yaml": "helmCharts: [{name: web, valuesFile: values.yaml}]\n", "helm/values.yaml": "count: 2\n",
	}.with(chartIn("helm/charts/web", "", "")))
	repository := server.CloneURL("org/web")
	_, errTag := server.Git("org/web", "tag", "-a", "-m", "First", "v1", commit)
	_, _, errNewer := server.Commit("org/web", files{"README.md": "The first commit is no tip any more.\n"})
	_, _, errNested := server.Commit("org/stack", files{
		"kustomization.yaml":      "resources: ['" + repository + "//base?ref=v1']\n",
		"loop/kustomization.yaml": "resources: ['" + server.CloneURL("org/stack") + "//loop']\n",
	})
	if err := errors.Join(errTag, errNewer, errNested); err != nil {
		t.Fatal(err)
	}
	notAllowed := onRemote(repository + "//base").refused("--chart-host")
	notAllowed.adjust = nil
	run(t, map[string]scenario{
		"a branch":               onRemote(repository + "//base?ref=main"),
		"an annotated tag":       onRemote(server.URL + "/org/web/base?ref=v1&timeout=90"),
		"an older commit":        onRemote(repository + "/base/?version=" + commit),
		"a base with a base":     onRemote(server.URL + "/org/stack"),
		"a base with a chart":    onRemote(repository + "//helm"),
		"a missing ref":          onRemote(repository + "//base?ref=v2").refused(`no branch or tag "v2"`),
		"a missing commit":       onRemote(repository + "//base?ref=" + strings.Repeat("1", 40)).refused("no such commit"),
		"a missing folder":       onRemote(repository + "//absent").refused("no folder absent"),
		"a missing repository":   onRemote(server.URL + "/org/absent//base").refused("--chart-credentials-file"),
		"a broken base":          onRemote(repository + "//broken").refused("path '" + repository + "//broken'"),
		"a cycle":                onRemote(server.CloneURL("org/stack") + "//loop").refused("cycle"),
		"a program":              onRemote(repository + "//program").refused("runs no programs"),
		"a path that climbs":     onRemote(repository + "//up").refused("out of the repository"),
		"a path to the checkout": onRemote(repository + "//sideways").refused("out of the repository"),
		"a path to the disk":     onRemote(repository + "//disk").refused("out of the repository"),
		"a local repository":     onRemote("file:///org/web.git//base").refused("over HTTP or SSH"),
		"a host not allowed":     notAllowed,
		"a component":            onRemote(repository+"//base", "components: ['"+repository+"//labels?ref=v1']"),
	})
}

func TestARemoteBaseIsFetchedOnceForAPlan(t *testing.T) {
	server, _ := upstream(t, nil)
	request := onRemote(server.CloneURL("org/web") + "//base?ref=main").request(t)
	if _, err := writeback.Plan(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	if got := server.Requests("/org/web"); len(got) != 2 {
		t.Errorf("the host got %v, want one request for its refs and one for the commit", got)
	}
	server.Fail("git-upload-pack", http.StatusBadGateway, 1)
	if _, err := writeback.Plan(t.Context(), request); !errors.Is(err, charts.ErrUnavailable) {
		t.Errorf("a host that is down gives %v, want an error that may pass", err)
	}
}

func TestPrivateAndLargeBases(t *testing.T) {
	server, _ := upstream(t, nil)
	if err := server.CreateRepository("org/web", true); err != nil {
		t.Fatal(err)
	}
	login := hosts.Login{Username: "x-access-token", Password: server.Token}
	own := hosts.Settings{GitOrigin: server.URL, GitLogin: login}
	with := func(resource string, settings hosts.Settings, allowed ...string) scenario {
		s := onRemote(server.URL + resource)
		s.adjust = func(r *writeback.Request) { r.Downloads, r.AllowedHosts = settings, allowed }
		return s
	}
	small, host := own, strings.TrimPrefix(server.URL, "http://")
	small.GitSize = 2 << 10
	run(t, map[string]scenario{
		"on the server's own host": with("/org/web//base", own),
		"with a login":             with("/org/web//base", hosts.Settings{Logins: hosts.Logins{host: login}}, host),
		"without one":              with("/org/web//base", hosts.Settings{}, host).refused("401"),
		"too large":                with("/org/web//base", small).refused("larger than"),
		"only Git on the own host": with("/web.yaml", own).refused("--chart-host"),
	})
}

func TestRemoteFiles(t *testing.T) {
	pages := files{
		"/org/web/releases/web.yaml": deployment, "/org/web/latest": deployment, "/empty": "", "/settings.env": "A=b\n", "/values": "count: 2\n",
		"/patch.yaml":   "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, labels: {a: b}}\n",
		"/program.yaml": "apiVersion: example.com/v1\nkind: Program\n", "/org/web/page": "<html>\n<p>a: b: c</p>",
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, found := pages[r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte(page))
	}))
	defer server.Close()
	manifest := server.URL + "/org/web/releases/web.yaml"
	values := onRemote(server.URL + "/empty")
	values.files = chartIn("app/charts/web", "", "").with(files{"app/kustomization.yaml": "helmCharts:\n- name: web\n  valuesFile: " + server.URL + "/values\n"})
	values.edit = "app/kustomization.yaml\n+  valuesInline:\n+    count: 3"
	run(t, map[string]scenario{
		"a resource":           onRemote(manifest),
		"without an extension": onRemote(server.URL + "/org/web/latest"),
		"a patch":              onRemote(manifest, "patches: [{path: '"+server.URL+"/patch.yaml'}]"),
		"a generator's files":  onRemote(manifest, "configMapGenerator: [{name: x, files: ['"+server.URL+"/empty', 'k="+server.URL+"/values'], envs: ['"+server.URL+"/settings.env']}]"),
		"a chart's values":     values,
		"a program":            onRemote(manifest, "transformers: ['"+server.URL+"/program.yaml']").refused("runs no programs"),
		"a missing file":       onRemote(server.URL + "/org/web/absent.yaml?token=secret").refused("absent.yaml, which was not fetched"),
		"a web page":           onRemote(server.URL + "/org/web/page").refused("404"),
	})
}

func TestABaseInTheCheckoutsOwnRepository(t *testing.T) {
	own := func(reference string) scenario {
		return scenario{
			files: files{"app/kustomization.yaml": "resources:\n  - " + reference + "\n", "base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": deployment},
			owner: shop, adjust: func(r *writeback.Request) { r.Branch, r.DefaultBranch = "main", "main" },
		}
	}
	for reference, isCheckout := range map[string]bool{
		repoURL + "//base?ref=main": true, "git@git.example:org/gitops/base": true,
		repoURL + "//base?ref=v1.0.0": false, repoURL + "//base?ref=next": false, "https://git.example/org/other//base?ref=main": false,
	} {
		_, err := writeback.Plan(t.Context(), own(reference).request(t))
		if isCheckout && err != nil || !isCheckout && (err == nil || !strings.Contains(err.Error(), "--chart-host")) {
			t.Errorf("%s: got %v", reference, err)
		}
	}
}

func TestABaseThatAnotherOwnerNamesByURLIsShared(t *testing.T) {
	content := files{
		"app/web.yaml": deployment, "app/kustomization.yaml": "resources: [web.yaml]\n",
		"copy/kustomization.yaml": "resources: ['" + repoURL + "//app?ref=main']\n", "apps/copy.yaml": application("copy", "copy"),
	}
	request := scenario{files: content, owner: shop}.request(t)
	request.Branch, request.DefaultBranch = "main", "main"
	result, err := writeback.Plan(t.Context(), request)
	if refusal, ok := errors.AsType[*writeback.Refusal](err); !ok || !strings.Contains(refusal.Reason, "argocd/copy") {
		t.Errorf("got %s, %v; want a refusal that names the other owner", diffOf(result), err)
	}
}
