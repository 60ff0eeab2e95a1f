package judge

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const kubeVersion = "v1.34.0"

// apiVersions are served by most of the clusters that such repositories describe, and some charts insist on them.
const apiVersions = "monitoring.coreos.com/v1,monitoring.coreos.com/v1/ServiceMonitor,gateway.networking.k8s.io/v1,gateway.networking.k8s.io/v1/HTTPRoute"

type download struct {
	dir string
	err error
}

// pull downloads a chart once, and returns its folder.
func (p *programs) pull(url, name, version string) (string, error) {
	key := hash(url, name, version)
	if _, tried := p.pulled[key]; !tried {
		dir, err := p.fetch(filepath.Join(p.scratch, key), url, name, version)
		if err != nil {
			err = fmt.Errorf("%w: %s %s at %s: %w", errNoChart, name, version, url, err)
		}
		p.pulled[key] = download{dir, err}
	}
	return p.pulled[key].dir, p.pulled[key].err
}

func (p *programs) fetch(into, url, name, version string) (string, error) {
	if !strings.Contains(url, "://") {
		url = "oci://" + url
	}
	if !p.allows(url) {
		return "", errors.New("the host is not in -chart-host")
	}
	args := []string{name, "--repo", url}
	if strings.HasPrefix(url, "oci://") {
		args = []string{strings.TrimSuffix(strings.TrimSuffix(url, "/")+"/"+name, "/"), fmt.Sprint("--plain-http=", strings.HasPrefix(url, "oci://127."))}
	}
	if _, err := p.run(p.scratch, "helm", append([]string{"pull", "--untar", "--untardir", into, "--version", version}, args...)...); err != nil {
		return "", err
	}
	found, _ := filepath.Glob(filepath.Join(into, "*", "Chart.yaml"))
	if found == nil {
		return "", errors.New("it is no chart")
	}
	return filepath.Dir(found[0]), nil
}

func dependenciesIn(files ...string) (all []any) {
	for _, file := range files {
		content, _ := os.ReadFile(file)
		if found, _ := documents(content); len(found) > 0 {
			all = append(all, list(found[0], "dependencies")...)
		}
	}
	return all
}

// complete returns a folder with a chart and its dependencies. It is made of links in work, so that the chart's own stays clean.
func (p *programs) complete(chart, work string) (string, error) {
	locked := dependenciesIn(filepath.Join(chart, "Chart.lock"))
	links := map[string]string{}
	for _, dependency := range dependenciesIn(filepath.Join(chart, "Chart.yaml"), filepath.Join(chart, "requirements.yaml")) {
		name, url := text(dependency, "name"), text(dependency, "repository")
		packed, _ := filepath.Glob(filepath.Join(chart, "charts", name+"-[v0-9]*.tgz"))
		if _, err := os.Stat(filepath.Join(chart, "charts", name)); err == nil || packed != nil || url == "" {
			continue
		}
		if i := slices.IndexFunc(locked, func(l any) bool { return text(l, "name") == name }); i >= 0 {
			dependency = locked[i]
		}
		var err error
		if local, ok := strings.CutPrefix(url, "file://"); ok {
			links["charts/"+name], err = p.complete(filepath.Join(chart, local), work)
		} else {
			links["charts/"+name], err = p.pull(url, name, text(dependency, "version"))
		}
		if err != nil {
			return "", err
		}
	}
	if len(links) == 0 {
		return chart, nil
	}
	for _, dir := range []string{".", "charts"} {
		entries, _ := os.ReadDir(filepath.Join(chart, dir))
		for _, entry := range entries {
			links[filepath.Join(dir, entry.Name())] = filepath.Join(chart, dir, entry.Name())
		}
	}
	delete(links, "charts")
	dir, err := os.MkdirTemp(work, "chart")
	if err != nil {
		return "", err
	}
	err = os.Mkdir(filepath.Join(dir, "charts"), 0o755)
	for name, target := range links {
		err = errors.Join(err, os.Symlink(target, filepath.Join(dir, name)))
	}
	return dir, err
}

// release is one run of helm template. Its files come before its inline values, and later ones win.
type release struct {
	chart, name, namespace string
	files                  []string
	inline                 [][]byte
	args                   []string
}

func (p *programs) template(r release) rendering {
	work, err := os.MkdirTemp(p.scratch, "release")
	if err != nil {
		return rendering{err: err}
	}
	defer os.RemoveAll(work)
	chart, err := p.complete(r.chart, work)
	if err != nil {
		return rendering{err: err}
	}
	for i, values := range r.inline {
		file := filepath.Join(work, fmt.Sprint("values", i))
		if err := os.WriteFile(file, values, 0o644); err != nil {
			return rendering{err: err}
		}
		r.files = append(r.files, file)
	}
	args := []string{"template", r.name, chart, "--namespace", cmp.Or(r.namespace, "default"), "--skip-tests", "--kube-version", kubeVersion, "--api-versions", apiVersions}
	for _, file := range r.files {
		args = append(args, "--values", file)
	}
	return renderingOf(p.run(work, "helm", append(args, r.args...)...))
}
