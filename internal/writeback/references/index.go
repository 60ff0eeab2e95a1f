// Package references reads a repository once, without rendering, to tell what may lead to a file: which folders,
// kustomizations, charts and declared owners. Every answer errs towards more.
package references

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// Index holds the references of one checkout. It is not safe for concurrent use.
type Index struct {
	// Declarations are the GitOps objects that files spell out, and the values that a chart may make some of.
	Declarations []*Declaration
	// Templates are the templates of charts that declare GitOps objects.
	Templates []string

	tree *checkout.Tree
	// ownBase returns the folder of the checkout that a remote reference means.
	ownBase func(reference string) (string, bool)
	// referrers holds, for a file or folder, the kustomizations, charts and links that name it.
	referrers      map[string][]string
	referred       map[string][]string // the other way round
	kustomizations map[string]bool     // by folder; false for a component
	charts         map[string]bool     // by folder
	readsFiles     map[string]bool     // by chart, once asked
	links          map[string][]string // by what they lead to
	folderLinks    map[string]string
	resources      map[string]bool // what a kustomization includes, as against what it patches with
	configMaps     []string        // the files that may declare or generate one
	amendments     []amendment
	listed         Set
	amended        map[string]bool
	leading        map[string]Set
}

// Set is a set of files and folders.
type Set map[string]bool

// New reads a checkout.
func New(tree *checkout.Tree, ownBase func(reference string) (string, bool)) *Index {
	x := &Index{
		tree: tree, ownBase: ownBase, referrers: map[string][]string{}, referred: map[string][]string{}, kustomizations: map[string]bool{}, charts: map[string]bool{},
		readsFiles: map[string]bool{}, links: map[string][]string{}, folderLinks: map[string]string{}, resources: Set{}, amended: Set{}, leading: map[string]Set{},
	}
	for _, name := range tree.Named("Chart.yaml") {
		dir := path.Dir(name)
		x.charts[dir] = true
		for _, dependency := range render.LocalDependencies(tree, dir) {
			x.refer(dir, dependency)
		}
	}
	for _, name := range tree.Files(".", nil) {
		resolved, _ := tree.Resolve(name)
		if resolved != name {
			x.refer(name, resolved)
			x.links[resolved] = append(x.links[resolved], name)
		}
		switch {
		case resolved != name && tree.IsDir(name):
			x.folderLinks[name] = resolved
		case render.IsKustomization(name):
			x.readKustomization(name)
		case resolved == name:
			x.scan(name)
		}
	}
	return x
}

func (x *Index) refer(from, to string) {
	if resolved, err := x.tree.Resolve(to); err == nil && to != "" {
		x.referrers[resolved] = append(x.referrers[resolved], from)
		x.referred[from] = append(x.referred[from], resolved)
	}
}

// readKustomization reads as much of a kustomization file as it can. Building it reports what is wrong.
func (x *Index) readKustomization(file string) {
	content, _ := x.tree.Read(file)
	var k types.Kustomization
	_ = yaml.Unmarshal(content, &k)
	k.FixKustomization()
	dir := path.Dir(file)
	x.kustomizations[dir] = k.Kind != types.ComponentKind
	x.refer(dir, file)

	names := render.References(k)
	for _, entry := range slices.Concat(k.Generators, k.Transformers) {
		configs, _ := yamledit.Documents(x.fileOrText(dir, entry))
		names = append(names, render.PluginReferences(configs)...)
		x.notePlugins(dir, configs)
	}
	home := types.HelmDefaultHome
	if k.HelmGlobals != nil && k.HelmGlobals.ChartHome != "" {
		home = k.HelmGlobals.ChartHome
	}
	for _, chart := range k.HelmCharts {
		names = append(names, path.Join(home, chart.Name), path.Join(home, chart.Name+"-"+chart.Version))
	}
	for _, name := range names {
		if own, ok := x.ownBase(name); ok {
			x.refer(dir, own)
			continue
		}
		x.refer(dir, path.Join(dir, name))
		if _, keyed, ok := strings.Cut(name, "="); ok {
			x.refer(dir, path.Join(dir, keyed))
		}
	}
	for _, name := range k.Resources {
		resolved, _ := x.tree.Resolve(path.Join(dir, name))
		x.resources[resolved] = true
	}
	if len(k.ConfigMapGenerator) > 0 {
		x.configMaps = append(x.configMaps, file)
	}
	x.notePatches(dir, k)
}

// fileOrText returns the content of the file that an entry names, or else the entry, which then is the content.
func (x *Index) fileOrText(dir, entry string) []byte {
	if content, err := x.tree.Read(path.Join(dir, entry)); err == nil {
		return content
	}
	return []byte(entry)
}

// Leading returns a file, which need not exist, and all files and folders that rendering may get to it from.
// The set must not be changed.
func (x *Index) Leading(file string) Set {
	if known := x.leading[file]; known != nil {
		return known
	}
	found := Set{}
	for todo := []string{file}; len(todo) > 0; todo = todo[1:] {
		name := todo[0]
		if found[name] {
			continue
		}
		found[name], todo = true, append(todo, x.referrers[name]...)
		for dir := name; dir != "."; {
			dir = path.Dir(dir)
			if _, builds := x.kustomizations[dir]; x.charts[dir] && x.chartReads(dir, name) || !x.charts[dir] && !builds {
				todo = append(todo, dir)
			}
		}
	}
	x.leading[file] = found
	return found
}

// chartReads reports whether rendering a chart may read something below it, unasked. It does not read the value
// files that lie beside its own, unless a template opens files.
func (x *Index) chartReads(chart, name string) bool {
	below := strings.TrimPrefix(name, chart+"/")
	first, _, _ := strings.Cut(below, "/")
	if slices.Contains([]string{"templates", "crds", "charts", "values.yaml", "Chart.yaml", "requirements.yaml"}, first) {
		return true
	}
	if !x.tree.IsDir(name) && (!isYAML(name) || !strings.Contains(below, "values")) { // A library from elsewhere may open it.
		return true
	}
	reads, known := x.readsFiles[chart]
	if !known {
		reads = render.OpensFiles(x.tree, chart)
		x.readsFiles[chart] = reads
	}
	return reads
}

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

// Reaches reports whether rendering may get to a file from any of the inputs.
func (x *Index) Reaches(inputs []string, file string) bool {
	leading := x.Leading(file)
	return slices.ContainsFunc(inputs, func(input string) bool { return leading[input] })
}

// Links returns the symbolic links to a file, or to a folder above it, but for those in a chart's tests.
func (x *Index) Links(file string) (links []string) {
	for ; file != "."; file = path.Dir(file) {
		links = append(links, x.links[file]...)
	}
	return slices.DeleteFunc(links, func(link string) bool { return slices.Contains([]string{"ci", "tests"}, path.Base(path.Dir(link))) })
}

// Size counts the inputs, and the files and folders that kustomizations name on the way from them.
func (x *Index) Size(inputs []string) int {
	seen := Set{}
	for todo := slices.Clone(inputs); len(todo) > 0; todo = todo[1:] {
		if !seen[todo[0]] {
			seen[todo[0]], todo = true, append(todo, x.referred[todo[0]]...)
		}
	}
	return len(seen)
}

// Kustomizations returns the folders of the kustomizations that lead to a file, in order. A component cannot be
// built alone, and is left out.
func (x *Index) Kustomizations(file string) []string { return among(x.Leading(file), x.kustomizations) }

// Charts returns the folders of the charts that lead to a file, in order.
func (x *Index) Charts(file string) []string { return among(x.Leading(file), x.charts) }

func among(names Set, chosen map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return !chosen[name] })
}

// Outermost returns those of Kustomizations that no other one includes.
func (x *Index) Outermost(file string) []string {
	return slices.DeleteFunc(x.Kustomizations(file), func(dir string) bool {
		return slices.ContainsFunc(x.Kustomizations(dir), func(other string) bool { return other != dir })
	})
}

// IsPatch reports whether kustomizations name a file, and none as a resource. What it holds is then no object.
func (x *Index) IsPatch(file string) bool {
	return !x.resources[file] && slices.ContainsFunc(x.referrers[file], func(from string) bool {
		_, builds := x.kustomizations[from]
		return builds
	})
}

// ConfigMaps returns the files that may declare or generate a ConfigMap.
func (x *Index) ConfigMaps(name string) []string {
	return slices.DeleteFunc(slices.Clone(x.configMaps), func(file string) bool {
		content, _ := x.tree.Read(file)
		return !bytes.Contains(content, []byte(name))
	})
}
