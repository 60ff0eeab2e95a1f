package render

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// loadChart returns a release's chart, which the caller may change. It is in dir, unless that is empty.
func (r *Renderer) loadChart(ctx context.Context, files *reader, release *Release, dir string) (*chartv2.Chart, error) {
	if dir == "" && release.chartTree == nil {
		packed, err := r.Charts.Get(ctx, release.chart)
		if err != nil {
			return nil, err
		}
		return r.loadOnce(sha256.Sum256(packed), func() (*chartv2.Chart, error) { return loader.LoadArchive(bytes.NewReader(packed)) })
	}
	if dir == "" {
		files, dir = &reader{Tree: release.chartTree, seen: map[string]bool{}}, path.Clean(release.chart.Name)
	}
	content, err := r.localChart(ctx, files, dir, 0)
	if err != nil {
		return nil, err
	}
	return r.loadOnce(digestOf(content), func() (*chartv2.Chart, error) { return loader.LoadFiles(content) })
}

func (r *Renderer) loadOnce(content digest, load func() (*chartv2.Chart, error)) (*chartv2.Chart, error) {
	chart, err := r.cache.charts.get(content, chartWeight, func() (*chartv2.Chart, error) {
		chart, err := load()
		if err == nil {
			localSchemas(chart)
		}
		return chart, err
	})
	if err != nil {
		return nil, fmt.Errorf("the chart cannot be loaded: %w", err)
	}
	return copyChart(chart)
}

type digest [sha256.Size]byte

func digestOf(files []*archive.BufferedFile) digest {
	hash := sha256.New()
	for _, file := range files {
		fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
		hash.Write(file.Data)
	}
	return digest(hash.Sum(nil))
}

// copyChart copies what a render changes: the values, the metadata and the set of dependencies. The files are shared.
func copyChart(chart *chartv2.Chart) (_ *chartv2.Chart, err error) {
	copied := *chart
	copied.Metadata = new(*chart.Metadata)
	copied.Metadata.Annotations, copied.Metadata.Keywords = maps.Clone(chart.Metadata.Annotations), slices.Clone(chart.Metadata.Keywords)
	copied.Metadata.Dependencies = chart.Metadata.Dependencies[:0:0] // Helm tells nil from empty.
	for _, entry := range chart.Metadata.Dependencies {
		copied.Metadata.Dependencies = append(copied.Metadata.Dependencies, new(*entry))
	}
	copied.SetDependencies()
	for _, dependency := range chart.Dependencies() {
		if dependency, err = copyChart(dependency); err != nil {
			return nil, err
		}
		copied.AddDependency(dependency)
	}
	copied.Values, err = asJSON(chart.Values)
	return &copied, err
}
