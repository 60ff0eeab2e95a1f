package render

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/countersign/countersign/internal/writeback/trace"
)

// Probe renders one template of a rendered release with other effective values, and with other text for some templates.
// It is many times quicker than a render and proves nothing: it only rules edits out.
func (r *Release) Probe(ctx context.Context, name string, values map[string]any, edited map[string]string) (string, error) {
	return r.renderOne(ctx, name, values, edits(edited))
}

// ChangesBeside reports whether other effective values change what any template but one renders.
func (r *Release) ChangesBeside(ctx context.Context, name string, values map[string]any) (bool, error) {
	before, _ := r.renderSome(ctx, everyFile, r.Values, edits(nil))
	after, err := r.renderSome(ctx, everyFile, values, edits(nil))
	aside := func(other, _ string) bool { return other == name || strings.HasSuffix(other, "NOTES.txt") }
	maps.DeleteFunc(before, aside)
	maps.DeleteFunc(after, aside)
	return !maps.Equal(before, after), err
}

// Trace renders one template of a rendered release again, to see what it reads. It is empty if that fails.
func (r *Release) Trace(name string) *trace.Trace {
	if r.traces[name] != nil {
		return r.traces[name]
	}
	found := &trace.Trace{}
	if chart, _ := r.Template(name); chart != nil {
		files := map[string][]byte{}
		for _, file := range chart.Files {
			files[file.Name] = file.Data
		}
		var recorder *trace.Recorder
		// Helm needs a context only to look into a cluster, and it has none here.
		_, err := r.renderOne(context.Background(), name, r.Values, func(values map[string]any) (rewrite, template.FuncMap) {
			recorder = trace.NewRecorder(values, valuesPrefix(chart), files)
			return recorder.Instrument, recorder.Funcs()
		})
		if err == nil {
			found = recorder.Trace(name)
		}
	}
	r.traces = map[string]*trace.Trace{name: found}
	return found
}

// withDependencies returns the release's chart and all that it depends on.
func (r *Release) withDependencies() []*chartv2.Chart {
	all := []*chartv2.Chart{r.Chart}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Dependencies()...)
	}
	return all
}

// Template returns the template that Helm knows by a name, and its chart. Both are nil if there is none.
func (r *Release) Template(name string) (*chartv2.Chart, *common.File) {
	for _, chart := range r.withDependencies() {
		for _, file := range chart.Templates {
			if chart.ChartFullPath()+"/"+file.Name == name {
				return chart, file
			}
		}
	}
	return nil, nil
}

// valuesPrefix returns the key under which a release holds the values of one of its charts.
func valuesPrefix(chart *chartv2.Chart) []string {
	if chart.IsRoot() {
		return []string{}
	}
	return append(valuesPrefix(chart.Parent()), chart.Name())
}

// rewrite returns the text to use for a template.
type rewrite func(name, source string) string

// setup sees the very values that templates will be given, and says what to run with them.
type setup func(values map[string]any) (rewrite, template.FuncMap)

func edits(edited map[string]string) setup {
	return func(map[string]any) (rewrite, template.FuncMap) {
		return func(name, source string) string { return cmp.Or(edited[name], source) }, nil
	}
}

func everyFile(*common.File) bool { return true }

func (r *Release) renderOne(ctx context.Context, name string, values map[string]any, prepare setup) (string, error) {
	_, own := r.Template(name)
	if own == nil {
		return "", nil
	}
	needed := func(file *common.File) bool { // A template may include another, as for a checksum.
		base := path.Base(file.Name)
		return file == own || base[0] == '_' || bytes.Contains(file.Data, []byte("define ")) || bytes.Contains(own.Data, []byte(base))
	}
	manifests, err := r.renderSome(ctx, needed, values, prepare)
	if err != nil && strings.Contains(err.Error(), "no template") {
		manifests, err = r.renderSome(ctx, everyFile, values, prepare)
	}
	return manifests[name], err
}

func (r *Release) renderSome(ctx context.Context, needed func(*common.File) bool, values map[string]any, prepare setup) (map[string]string, error) {
	var copied map[string]any
	if err := convert(values, &copied); err != nil {
		return nil, err
	}
	spreadGlobals(r.Chart, copied)
	top, funcs := maps.Clone(r.top), steadyFuncs()
	top["Values"] = common.Values(copied)
	rewritten, more := prepare(copied)
	maps.Copy(funcs, more)
	return engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, pruned(r.Chart, needed, rewritten), top)
}

// spreadGlobals hands a chart's globals down, as Helm does before any template runs.
func spreadGlobals(chart *chartv2.Chart, values map[string]any) {
	for _, dependency := range chart.Dependencies() {
		if own := Map(values, dependency.Name()); own != nil {
			var globals map[string]any
			if convert(values["global"], &globals) == nil {
				own["global"] = loader.MergeMaps(Map(own, "global"), globals)
			}
			spreadGlobals(dependency, own)
		}
	}
}

func pruned(chart *chartv2.Chart, needed func(*common.File) bool, rewritten rewrite) *chartv2.Chart {
	kept := *chart
	kept.Templates = slices.DeleteFunc(slices.Clone(chart.Templates), func(file *common.File) bool { return !needed(file) })
	for i, file := range kept.Templates {
		kept.Templates[i] = &common.File{Name: file.Name, Data: []byte(rewritten(chart.ChartFullPath()+"/"+file.Name, string(file.Data)))}
	}
	var dependencies []*chartv2.Chart
	for _, dependency := range chart.Dependencies() {
		dependencies = append(dependencies, pruned(dependency, needed, rewritten))
	}
	kept.SetDependencies(dependencies...)
	return &kept
}
