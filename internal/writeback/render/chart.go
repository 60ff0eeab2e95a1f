package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
)

const maxChartDepth = 8

// IsChart reports whether a folder holds a Helm chart.
func IsChart(tree *checkout.Tree, dir string) bool {
	_, err := tree.Resolve(path.Join(dir, "Chart.yaml"))
	return err == nil
}

// OpensFiles reports whether a chart, or one that it names with file://, may read files other than its values.
func OpensFiles(tree *checkout.Tree, chart string) bool {
	return slices.ContainsFunc(append(LocalDependencies(tree, chart), chart), func(dir string) bool {
		return slices.ContainsFunc(tree.Files(dir, nil), func(file string) bool {
			content, _ := tree.Read(file)
			return bytes.Contains(content, []byte(".Files"))
		})
	})
}

// LocalDependencies returns the folders that a chart names with file://.
func LocalDependencies(tree *checkout.Tree, dir string) (dirs []string) {
	for _, name := range []string{"Chart.yaml", "requirements.yaml"} {
		content, _ := tree.Read(path.Join(dir, name))
		for _, dependency := range dependencies(content) {
			if local, ok := strings.CutPrefix(dependency.Repository, "file://"); ok {
				dirs = append(dirs, path.Join(dir, local))
			}
		}
	}
	return dirs
}

func dependencies(content []byte) []chartv2.Dependency {
	var file struct{ Dependencies []chartv2.Dependency }
	_ = yaml.Unmarshal(content, &file) // Helm's loader reports a broken file.
	return file.Dependencies
}

func fileOf(chart []*archive.BufferedFile, name string) []byte {
	if i := slices.IndexFunc(chart, func(f *archive.BufferedFile) bool { return f.Name == name }); i >= 0 {
		return chart[i].Data
	}
	return nil
}

// ChartTree returns the checkout of another repository, or nil if there is none.
func (r *Renderer) ChartTree(url string) *checkout.Tree {
	for other, tree := range r.ChartTrees {
		if normalURL(other) == normalURL(url) {
			return tree
		}
	}
	return nil
}

// localChart reads a chart from the checkout, and adds the dependencies that `helm dependency build` would.
func (r *Renderer) localChart(ctx context.Context, files *reader, dir string, depth int) ([]*archive.BufferedFile, error) {
	if depth > maxChartDepth {
		return nil, fmt.Errorf("the dependencies of the chart in %s nest more than %d deep", dir, maxChartDepth)
	}
	ignored, _ := files.Tree.Read(path.Join(dir, ignore.HelmIgnore))
	rules, err := ignore.Parse(bytes.NewReader(ignored))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(dir, ignore.HelmIgnore), err)
	}
	rules.AddDefaults()
	chart, err := readFolder(files, rules, dir, "")
	if err != nil {
		return nil, err
	}
	locked := dependencies(slices.Concat(fileOf(chart, "Chart.lock"), fileOf(chart, "requirements.lock")))
	for _, d := range slices.Concat(dependencies(fileOf(chart, "Chart.yaml")), dependencies(fileOf(chart, "requirements.yaml"))) {
		vendored := regexp.MustCompile(`^charts/` + regexp.QuoteMeta(d.Name) + `(/Chart\.yaml|-v?\d.*\.tgz)$`)
		if d.Repository == "" || slices.ContainsFunc(chart, func(f *archive.BufferedFile) bool { return vendored.MatchString(f.Name) }) {
			continue
		}
		if i := slices.IndexFunc(locked, func(l chartv2.Dependency) bool { return l.Name == d.Name }); i >= 0 {
			d.Version = cmp.Or(locked[i].Version, d.Version)
		}
		added, err := r.dependency(ctx, files, dir, d, depth)
		if err != nil {
			return nil, err
		}
		chart = append(chart, added...)
	}
	return chart, nil
}

func (r *Renderer) dependency(ctx context.Context, files *reader, dir string, d chartv2.Dependency, depth int) ([]*archive.BufferedFile, error) {
	local, isLocal := strings.CutPrefix(d.Repository, "file://")
	if !isLocal {
		packed, err := r.Charts.Get(ctx, charts.Ref{Repository: d.Repository, Name: d.Name, Version: d.Version})
		return []*archive.BufferedFile{{Name: "charts/" + d.Name + "-0.tgz", Data: packed}}, err
	}
	if path.IsAbs(local) {
		return nil, fmt.Errorf("the dependency %s %w", d.Name, checkout.ErrOutside)
	}
	chart, err := r.localChart(ctx, files, path.Join(dir, local), depth+1)
	for _, file := range chart {
		file.Name = path.Join("charts", d.Name, file.Name)
	}
	return chart, err
}

func readFolder(files *reader, rules *ignore.Rules, dir, below string) (chart []*archive.BufferedFile, err error) {
	if _, err := files.Resolve(path.Join(dir, below)); err != nil {
		return nil, err
	}
	if strings.Count(below, "/") > 4*maxChartDepth {
		return nil, fmt.Errorf("the folders of the chart in %s link to each other", dir)
	}
	for _, name := range files.List(path.Join(dir, below)) {
		relative, isDir := path.Join(below, path.Base(name)), files.IsDir(name)
		var found []*archive.BufferedFile
		switch {
		case rules.Ignore(relative, entryInfo{dir: isDir}):
		case isDir:
			found, err = readFolder(files, rules, dir, relative)
		default:
			var content []byte
			content, err = files.Read(name)
			found = []*archive.BufferedFile{{Name: relative, Data: bytes.TrimPrefix(content, []byte("\ufeff"))}}
		}
		if err != nil {
			return nil, err
		}
		chart = append(chart, found...)
	}
	return chart, nil
}

// entryInfo answers the one question that .helmignore rules ask.
type entryInfo struct {
	fs.FileInfo
	dir bool
}

func (e entryInfo) IsDir() bool { return e.dir }
