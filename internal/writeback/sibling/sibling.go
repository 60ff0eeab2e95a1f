// Package sibling finds the environments that only the names of files show: values-prod.yaml beside
// values-dev.yaml, or envs/prod beside envs/dev.
package sibling

import (
	"bytes"
	"cmp"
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
	stage   = regexp.MustCompile(`(?i)^(dev|develop|development|test|testing|tst|qa|uat|acc|acceptance|int|integration|stage|staging|stg|(pre|non)?prod|production|prd|live|sandbox|sbox|demo|perf|canary|preview)\d*$`)
	general = regexp.MustCompile(`(?i)^((values?|common|bases?|defaults?|globals?|shared|all)[-_.]?)+$`)
)

// Sibling is a file or folder that another environment has where an owner has one of its own.
type Sibling struct {
	Name string
	// Of is the owner's, or empty for a file that only lies in its chart.
	Of string
	// From and To are what differs in the two names. From is empty if the sibling adds to the owner's files.
	From, To string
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
	if s.From == "" || !strings.Contains(text, s.From) {
		return text
	}
	return regexp.MustCompile(`(^|[^a-zA-Z0-9])`+regexp.QuoteMeta(s.From)+`($|[^a-zA-Z0-9])`).ReplaceAllString(text, "${1}"+strings.ReplaceAll(s.To, "$", "$$")+"${2}")
}

// Find returns the siblings of an owner's value files and folders. Its chart is a folder of the checkout, or "".
func Find(tree *checkout.Tree, own []string, chart string) []Sibling {
	var all []Sibling
	for _, name := range own {
		all = slices.Concat(all, inFolder(tree, name), inOtherFolders(tree, name, chart))
	}
	all = append(all, inChart(tree, chart)...)
	best := map[string]int{}
	for _, s := range all {
		best[s.Name] = max(best[s.Name], s.likeness())
	}
	// Where it is unclear which file a sibling stands for, each counts, so each of the others may be shared.
	var found []Sibling
	for _, s := range all {
		repeats := func(other Sibling) bool { return other.Name == s.Name && other.Of == s.Of }
		if s.likeness() == best[s.Name] && !slices.Contains(own, s.Name) && !slices.ContainsFunc(found, repeats) {
			found = append(found, s)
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

func inFolder(tree *checkout.Tree, own string) (found []Sibling) {
	if tree.IsDir(own) {
		return nil
	}
	ours, _ := keysOf(tree, own)
	for _, name := range tree.List(path.Dir(own)) {
		from, to := difference(stem(own), stem(name))
		if to == "" || general.MatchString(to) || general.MatchString(from) {
			continue
		}
		theirs, ok := keysOf(tree, name)
		related := from != stem(own) || Stages(to) != nil || len(ours) == 0
		for key := range theirs {
			related = related || ours[key]
		}
		if ok && related {
			found = append(found, Sibling{resolved(tree, name), own, from, to})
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
func inOtherFolders(tree *checkout.Tree, own, chart string) (found []Sibling) {
	isDir := tree.IsDir(own)
	for dir := own; dir != "." && !strings.HasPrefix(chart+"/", dir+"/"); dir = path.Dir(dir) {
		if !tree.IsDir(dir) || general.MatchString(path.Base(dir)) {
			continue
		}
		for _, other := range tree.List(path.Dir(dir)) {
			s := Sibling{Of: own, From: path.Base(dir), To: path.Base(other)}
			if other == dir || general.MatchString(s.To) || render.IsChart(tree, other) || isDir && (Stages(s.From) == nil || Stages(s.To) == nil) {
				continue
			}
			s.Name = other + s.Swap(strings.TrimPrefix(own, dir))
			if _, holdsValues := keysOf(tree, s.Name); holdsValues || isDir && tree.IsDir(s.Name) {
				s.Name = resolved(tree, s.Name)
				found = append(found, s)
			}
		}
	}
	return found
}

// inChart returns the value files that a chart keeps beside its own, but not those for its tests.
func inChart(tree *checkout.Tree, chart string) (found []Sibling) {
	if chart == "" {
		return nil
	}
	enter := func(dir string) bool {
		return !slices.Contains([]string{"templates", "crds", "charts", "ci", "tests", "examples"}, path.Base(dir)) && !render.IsChart(tree, dir)
	}
	opensFiles := render.OpensFiles(tree, chart) // What is named for an environment may then be data.
	for _, name := range tree.Files(chart, enter) {
		below := strings.TrimPrefix(name, chart+"/")
		suggestive := strings.Contains(below, "values") || strings.HasPrefix(below, "env") || Stages(below) != nil
		if General(below) && path.Dir(below) == "." || !strings.Contains(stem(name), "values") && (opensFiles || !suggestive) {
			continue
		}
		if _, ok := keysOf(tree, name); ok {
			found = append(found, Sibling{Name: resolved(tree, name)})
		}
	}
	return found
}

func resolved(tree *checkout.Tree, name string) string {
	target, _ := tree.Resolve(name)
	return cmp.Or(target, name)
}

// keysOf returns the top keys of a file that may hold a chart's values. A manifest does not, and neither does a hidden file.
func keysOf(tree *checkout.Tree, name string) (keys map[string]bool, ok bool) {
	if !slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) || strings.HasPrefix(path.Base(name), ".") || render.IsKustomization(name) {
		return nil, false
	}
	content, err := tree.Read(name)
	if err != nil {
		return nil, false
	}
	keys = map[string]bool{}
	for line := range bytes.Lines(content) { // There may be hundreds of long files, so they are not parsed.
		if key, _, found := bytes.Cut(line, []byte(":")); found && !bytes.ContainsAny(key, " #") {
			keys[string(key)] = true
		}
	}
	return keys, !keys["apiVersion"]
}

// Values returns what a sibling file sets.
func (s Sibling) Values(tree *checkout.Tree) map[string]any {
	content, _ := tree.Read(s.Name)
	documents, _ := yamledit.Documents(content)
	return render.Map(documents, "0")
}
