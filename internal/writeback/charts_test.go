package writeback_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/hosts"
)

func pack(t *testing.T, content files) string {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for name, text := range content {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))})
		if _, errWrite := archive.Write([]byte(text)); errors.Join(err, errWrite) != nil {
			t.Fatal(err, errWrite)
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

// chartHost serves the chart as version 1.2.3 from an HTTP repository and an OCI registry, beside versions that fail.
func chartHost(t *testing.T, forbidden string) *httptest.Server {
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	digest := func(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }
	archive := pack(t, chartIn("web", "", "").with(files{"web/values.schema.json": `{"properties": {"count": {"$ref": "` + forbidden + `/schema"}}}`}))
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": %q, "size": %d}]}`, digest(archive), len(archive))
	pages := map[string]string{
		"/index.yaml": fmt.Sprintf(`entries: {web: [{version: 2.0.0, urls: [absent.tgz]}, {version: 1.2.3, urls: [web.tgz], digest: %q},
			{version: 1.0.0, urls: [web.tgz], digest: bad}, {version: 0.2.0, urls: [moved]}, {version: 0.1.0, urls: [down]}]}`, digest(archive)),
		"/web.tgz": archive, "/v2/charts/web/blobs/" + digest(archive): archive,
		"/v2/charts/web/manifests/1.2.3": manifest, "/v2/charts/web/tags/list": `{"tags": ["1.0.0", "1.2.3", "2.0.0"]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, found := pages[r.URL.Path]
		switch {
		case r.URL.Path == "/token":
			fmt.Fprint(w, `{"token": "anonymous"}`)
		case strings.HasPrefix(r.URL.Path, "/v2/") && r.Header.Get("Authorization") != "Bearer anonymous":
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, forbidden, http.StatusFound)
		case r.URL.Path == "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case !found:
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Content-Length", strconv.Itoa(len(page)))
			fmt.Fprint(w, page)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestChartsFromHosts(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a host that is not allowed was asked for %s", r.URL)
	}))
	defer other.Close()
	server := chartHost(t, other.URL)
	host := server.Listener.Addr().String()
	allow := func(r *writeback.Request) { r.AllowedHosts = []string{host} }
	argo := func(url, version, refusal string) scenario {
		owner := fmt.Sprintf("%s  sources: [{repoURL: %q, chart: web, targetRevision: %q, helm: {valueFiles: [$v/prod.yaml]}}, {repoURL: %q, ref: v}]\n", shop, url, version, repoURL)
		return scenario{files: files{"prod.yaml": "count: 2\n"}, owner: owner, adjust: allow, edit: "prod.yaml\n-count: 2\n+count: 3", refusal: refusal}
	}
	flux := func(chart, kind, spec string) scenario {
		release := "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\nspec:\n  " + chart + "\n"
		source := "apiVersion: source.toolkit.fluxcd.io/v1\nkind: " + kind + "\nmetadata: {name: charts, namespace: shop}\nspec: " + spec + "\n"
		return scenario{files: files{"web.yaml": release, "source.yaml": source}, owner: release, adjust: allow, edit: "web.yaml\n+  values:\n+    count: 3"}
	}
	const fromRepository = "chart: {spec: {chart: web, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}"
	run(t, map[string]scenario{
		"Argo CD, HTTP":           argo(server.URL, "1.2.3", ""),
		"Argo CD, OCI":            argo(host+"/charts", "1.2.3", ""),
		"Flux, HTTP, a range":     flux(fromRepository, "HelmRepository", "{url: '"+server.URL+"'}"),
		"Flux, OCI, a range":      flux(fromRepository, "HelmRepository", "{type: oci, url: 'oci://"+host+"/charts'}"),
		"Flux, an OCIRepository":  flux("chartRef: {kind: OCIRepository, name: charts}", "OCIRepository", "{url: 'oci://"+host+"/charts/web', ref: {tag: 1.2.3}}"),
		"another host":            argo(other.URL, "1.2.3", "not an allowed chart host"),
		"another registry":        argo(other.Listener.Addr().String(), "1.2.3", "not an allowed chart host"),
		"a redirect to elsewhere": argo(server.URL, "0.2.0", "not an allowed chart host"),
		"a wrong digest":          argo(server.URL, "1.0.0", "does not match the digest"),
		"a missing archive":       argo(server.URL, "2.0.0", "404"),
		"a missing version":       argo(server.URL, "3.0.0", "no version matches"),
		"a dependency, as locked": {
			files: files{
				"app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: web, version: '*', repository: '" + server.URL + "'}]\n",
				"app/Chart.lock": "dependencies: [{name: web, version: 1.2.3}]\n", "app/values.yaml": "web:\n  count: 2\n",
			},
			owner: shop, adjust: allow, edit: "app/values.yaml\n-  count: 2\n+  count: 3",
		},
		"helmCharts": {
			files: files{"app/kustomization.yaml": "helmCharts:\n- name: web\n  version: 1.2.3\n  repo: " + server.URL + "\n"},
			owner: shop, adjust: allow, edit: "app/kustomization.yaml\n+  valuesInline:\n+    count: 3",
		},
	})
	_, err := writeback.Plan(t.Context(), argo(server.URL, "0.1.0", "").request(t))
	if _, refused := errors.AsType[*writeback.Refusal](err); refused || !errors.Is(err, charts.ErrUnavailable) {
		t.Errorf("a host that is down gives %v, want an error that may pass", err)
	}
}

func TestASealedProcessReachesOnlyChartHosts(t *testing.T) {
	server := chartHost(t, "")
	defer func(open http.RoundTripper) { http.DefaultTransport = open }(http.DefaultTransport)
	writeback.SealNetwork()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/index.yaml", nil)
	if response, err := new(http.Client).Do(request); err == nil { // Kustomize makes such a client.
		t.Error("a plain client got", response.Status, response.Body.Close())
	}
	if _, err := charts.New(hosts.New([]string{server.Listener.Addr().String()}, hosts.Settings{})).Get(t.Context(), charts.Ref{Repository: server.URL, Name: "web", Version: "1.2.3"}); err != nil {
		t.Error(err)
	}
}
