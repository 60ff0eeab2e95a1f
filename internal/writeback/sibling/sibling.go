// Package sibling finds the environments that only the names of files show: values-prod.yaml beside
// values-dev.yaml, or envs/prod beside envs/dev.
package sibling

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

var (
	word = regexp.MustCompile(`[a-zA-Z0-9]+`)
	// stage matches the usual names of environments. They only tell which files correspond: a file with any other name is a sibling too.
	stage = regexp.MustCompile(`(?i)^(dev|develop|development|test|testing|tst|qa|uat|acc|acceptance|int|integration|stage|staging|stg|(pre|non)?prod|production|prd|live|sandbox|sbox|demo|perf|canary|preview)\d*$`)
	// shared matches the names of what all environments have in common, and general those of a value file that may be.
	shared  = regexp.MustCompile(`(?i)(^|[-_.])(common|bases?|defaults?|globals?|shared|all|components?|templates?|libs?)($|[-_.])`)
	general = regexp.MustCompile(`(?i)^((values?|common|bases?|defaults?|globals?|shared|all)[-_.]?)+$`)
)

// Sibling is a file or folder that another environment has where an owner has one of its own.
type Sibling struct {
	Name string
	// Of is the owner's, or empty for a file that only lies in its chart.
	Of string
	// From and To are what differs in the two names. From is empty if the sibling adds to the owner's files.
	From, To string
	// Loose is set if only its folder corresponds, so that it may as well be another application's.
	Loose bool
}

// Stages returns the words of a path that usually name an environment.
func Stages(name string) (stages []string) {
	for _, w := range word.FindAllString(name, -1) {
		if stage.MatchString(w) {
			stages = append(stages, w)
		}
	}
	return stages
}

// General reports whether a file's name says that it is for every environment.
func General(file string) bool { return general.MatchString(stem(file)) && Stages(file) == nil }

func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// Swap replaces whole words of a text.
func (s Sibling) Swap(text string) string {
	if s.From == "" {
		return text
	}
	inWord := func(i int) bool { return i >= 0 && i < len(text) && word.MatchString(text[i:i+1]) }
	var swapped strings.Builder
	for i := 0; i < len(text); {
		if strings.HasPrefix(text[i:], s.From) && !inWord(i-1) && !inWord(i+len(s.From)) {
			swapped.WriteString(s.To)
			i += len(s.From)
		} else {
			swapped.WriteByte(text[i])
			i++
		}
	}
	return swapped.String()
}

// Finder finds siblings in one checkout. It spares the many users of one chart or folder the same work.
type Finder struct {
	tree   *checkout.Tree
	found  map[string][]Sibling
	keys   map[string]map[string]bool
	staged []string // the value files that are named for a stage, once needed
}

// NewFinder returns a Finder for a checkout.
func NewFinder(tree *checkout.Tree) *Finder {
	return &Finder{tree: tree, found: map[string][]Sibling{}, keys: map[string]map[string]bool{}}
}

// Find returns the siblings of an owner's value files and folders. Its chart is a folder of the checkout, or "".
func (f *Finder) Find(own []string, chart string) []Sibling {
	id := fmt.Sprint(own, chart)
	if _, known := f.found[id]; !known {
		f.found[id] = f.find(own, chart)
	}
	return f.found[id]
}

func (f *Finder) find(own []string, chart string) []Sibling {
	var all []Sibling
	for _, name := range own {
		all = slices.Concat(all, f.inFolder(name), f.inOtherFolders(name, chart), f.below(name))
	}
	all = slices.Concat(all, f.inChart(chart), f.elsewhere(chart))
	best := map[string]int{}
	for _, s := range all {
		best[s.Name] = max(best[s.Name], s.likeness())
	}
	// Where it is unclear which file a sibling stands for, each counts, so each of the others may be shared.
	var found []Sibling
	seen := map[[2]string]bool{}
	for _, s := range all {
		if pair := [2]string{s.Name, s.Of}; s.likeness() == best[s.Name] && !slices.Contains(own, s.Name) && !seen[pair] {
			found, seen[pair] = append(found, s), true
		}
	}
	return found
}

// likeness scores how well a sibling corresponds to the owner's file.
func (s Sibling) likeness() int {
	if s.Of == "" {
		return 0
	}
	score := 1
	for _, w := range word.FindAllString(stem(s.Name), -1) {
		if slices.Contains(word.FindAllString(stem(s.Of), -1), w) {
			score += 2
		}
	}
	if s.From != "" {
		score++
	}
	if Stages(s.From) != nil && Stages(s.To) != nil {
		score += 2
	}
	return score
}

func (f *Finder) inFolder(own string) (found []Sibling) {
	if f.tree.IsDir(own) {
		return nil
	}
	ours, _ := f.keysOf(own)
	for _, name := range f.tree.List(path.Dir(own)) {
		from, to := difference(stem(own), stem(name))
		if to == "" || general.MatchString(to) || general.MatchString(from) {
			continue
		}
		related := from != stem(own) || Stages(to) != nil || len(ours) == 0 || f.shareKeys(own, name)
		if _, ok := f.keysOf(name); ok && related {
			found = append(found, Sibling{Name: f.resolved(name), Of: own, From: from, To: to})
		}
	}
	return found
}

// difference returns two names without the words that both begin and end with.
func difference(a, b string) (from, to string) {
	x, y := word.FindAllStringIndex(a, -1), word.FindAllStringIndex(b, -1)
	same := func(i, j []int) bool { return a[i[0]:i[1]] == b[j[0]:j[1]] }
	for len(x) > 0 && len(y) > 0 && same(x[0], y[0]) {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && same(x[len(x)-1], y[len(y)-1]) {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	span := func(text string, words [][]int) string {
		if len(words) == 0 {
			return ""
		}
		return text[words[0][0]:words[len(words)-1][1]]
	}
	return span(a, x), span(b, y)
}

// inOtherFolders tries each folder on the way to a name. One that holds the chart too belongs to the application.
func (f *Finder) inOtherFolders(own, chart string) (found []Sibling) {
	isDir := f.tree.IsDir(own)
	for dir := own; dir != "." && !strings.HasPrefix(chart+"/", dir+"/"); dir = path.Dir(dir) {
		if !f.tree.IsDir(dir) || general.MatchString(path.Base(dir)) {
			continue
		}
		for _, other := range f.tree.List(path.Dir(dir)) {
			s := Sibling{Of: own, From: path.Base(dir), To: path.Base(other)}
			if other == dir || general.MatchString(s.To) || render.IsChart(f.tree, other) || isDir && (Stages(s.From) == nil || Stages(s.To) == nil) {
				continue
			}
			s.Name = other + s.Swap(strings.TrimPrefix(own, dir))
			if _, holdsValues := f.keysOf(s.Name); holdsValues || isDir && f.tree.IsDir(s.Name) {
				s.Name = f.resolved(s.Name)
				found = append(found, s)
			} else if !isDir && Stages(s.From) != nil && Stages(s.To) != nil {
				found = append(found, f.anyIn(other, own)...)
			}
		}
	}
	return found
}

// inChart returns the value files that a chart keeps beside its own, but not those for its tests.
func (f *Finder) inChart(chart string) (found []Sibling) {
	if chart == "" {
		return nil
	}
	enter := func(dir string) bool {
		return !slices.Contains([]string{"templates", "crds", "charts", "ci", "tests", "examples"}, path.Base(dir)) && !render.IsChart(f.tree, dir)
	}
	// What is named for an environment may be data: for the chart's templates, or for a kustomization that lies in its folder.
	opensFiles := render.OpensFiles(f.tree, chart)
	for _, name := range f.tree.Files(chart, enter) {
		below := strings.TrimPrefix(name, chart+"/")
		suggestive := strings.Contains(below, "values") || strings.HasPrefix(below, "env") || Stages(below) != nil
		isData := opensFiles || path.Dir(below) != "." && render.KustomizationFile(f.tree, path.Dir(name)) != "" && !f.shareKeys(name, path.Join(chart, "values.yaml"))
		if General(below) && path.Dir(below) == "." || !strings.Contains(stem(name), "values") && (isData || !suggestive) {
			continue
		}
		if _, ok := f.keysOf(name); ok {
			found = append(found, Sibling{Name: f.resolved(name)})
		}
	}
	return found
}

// shareKeys reports whether two value files have a top key in common.
func (f *Finder) shareKeys(a, b string) bool {
	ours, _ := f.keysOf(a)
	theirs, _ := f.keysOf(b)
	for key := range theirs {
		if ours[key] {
			return true
		}
	}
	return false
}

func (f *Finder) resolved(name string) string {
	target, _ := f.tree.Resolve(name)
	return cmp.Or(target, name)
}

func holdsValues(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) && !strings.HasPrefix(path.Base(name), ".") && !render.IsKustomization(name)
}

// keysOf returns the top keys of a file that may hold a chart's values. A manifest does not, and neither does a hidden file.
func (f *Finder) keysOf(name string) (keys map[string]bool, ok bool) {
	if !holdsValues(name) {
		return nil, false
	}
	if keys, known := f.keys[name]; known {
		return keys, !isManifest(keys)
	}
	content, err := f.tree.Read(name)
	if err != nil {
		return nil, false
	}
	keys = map[string]bool{}
	f.keys[name] = keys
	for line := range bytes.Lines(content) { // There may be hundreds of long files, so they are not parsed.
		if key, _, found := bytes.Cut(line, []byte(":")); found && !bytes.ContainsAny(key, " #") {
			keys[string(key)] = true
		}
	}
	return keys, !isManifest(keys)
}

func isManifest(keys map[string]bool) bool {
	return keys["apiVersion"] && (keys["kind"] || keys["version"])
}

// Values returns what a sibling file sets.
func (s Sibling) Values(tree *checkout.Tree) map[string]any {
	content, _ := tree.Read(s.Name)
	documents, _ := yamledit.Documents(content)
	return render.Map(documents, "0")
}
