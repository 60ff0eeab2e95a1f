package judge

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var notValues = regexp.MustCompile(`(^|/)(templates|crds|ci|tests?|examples?|\.[^/]*)(/|$)|(^|/)(Chart|requirements|kustomization|helmfile|artifacthub-[a-z]+|questions)\.ya?ml$|schema`)

// holdsValues reports whether a file could be given to helm as values. A chart's defaults, data and test fixtures do not count.
func (s *snapshot) holdsValues(name string) bool {
	inside := name
	if chart := s.chartOf(name); chart != "" {
		inside = relative(chart, name)
		if inside == "values.yaml" || isYAML(name) && s.readsAsData(chart, inside) {
			return false
		}
	}
	// Deeper down, "test" is the name of an environment.
	inside = strings.ReplaceAll(inside, "/test/", "/")
	return isYAML(name) && !notValues.MatchString(inside) && (s.document(name)["apiVersion"] == nil || s.document(name)["kind"] == nil)
}

var (
	fileRead = regexp.MustCompile(`\.Files\.(?:Get|Glob|Lines)[^"}]*"([^"]+)"`)
	verb     = regexp.MustCompile(`%[a-z]`)
)

// readsAsData reports whether a template of a chart asks for one of its files by name or pattern.
func (s *snapshot) readsAsData(chart, rel string) bool {
	if _, known := s.dataPatterns[chart]; !known {
		s.dataPatterns[chart] = nil
		for _, name := range s.below(path.Join(chart, "templates")) {
			for _, match := range fileRead.FindAllStringSubmatch(string(s.content(name)), -1) {
				s.dataPatterns[chart] = append(s.dataPatterns[chart], verb.ReplaceAllString(match[1], "*"))
			}
		}
	}
	return slices.ContainsFunc(s.dataPatterns[chart], func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, rel) })
}

// valueFilesOf returns the value files in a chart's folder.
func (s *snapshot) valueFilesOf(chart string) (files []string) {
	for _, name := range s.below(chart) {
		rel := relative(chart, name)
		likely := !strings.Contains(rel, "/") || strings.Contains(rel, "values") || strings.Contains(rel, "env") || strings.Contains(rel, "cluster")
		if likely && s.chartOf(name) == chart && s.holdsValues(name) {
			files = append(files, name)
		}
	}
	return files
}

// chartEnvironments returns each chart once for each of its value files, or with its defaults if it has none.
func (s *snapshot) chartEnvironments() (found []*environment) {
	for _, file := range s.files {
		chart := path.Dir(file)
		if path.Base(file) != "Chart.yaml" || text(s.document(file), "type") == "library" || chart != "." && path.Base(path.Dir(chart)) == "charts" && s.has(chart, "../../Chart.yaml") {
			continue
		}
		files := s.valueFilesOf(chart)
		if files == nil {
			files = s.outsideValues(chart)
		}
		for _, name := range files {
			found = append(found, chartWith(chart, name))
		}
		if files == nil {
			found = append(found, chartWith(chart, ""))
		}
	}
	return found
}

// outsideValues returns the files elsewhere that seem to be for a chart of Applications: it reads most of their keys.
func (s *snapshot) outsideValues(chart string) (files []string) {
	var templates []byte
	parents := false
	for _, name := range s.below(path.Join(chart, "templates")) {
		templates, parents = append(templates, s.content(name)...), parents || s.facts[name].parents
	}
	for _, name := range s.files {
		if !parents || s.chartOf(name) != "" || !s.holdsValues(name) {
			continue
		}
		read := 0
		for key := range s.document(name) {
			if bytes.Contains(templates, []byte(".Values."+key)) {
				read++
			}
		}
		if 2*read > len(s.document(name)) {
			files = append(files, name)
		}
	}
	return files
}

// siblingEnvironments returns an environment for each value file that no owner names, and that stands beside one that an
// Application does. Its root is a copy of that Application, with the sibling's name in place of the other's.
func (s *snapshot) siblingEnvironments(known []*environment) (found []*environment) {
	type use struct {
		app   object
		file  string
		order int
	}
	var uses []use
	named := map[string]bool{}
	for _, env := range known {
		for _, o := range env.owners[1:] {
			for order, file := range s.valueFilesIn(o.object) {
				if !named[file] && s.has(file) {
					uses = append(uses, use{o.object, file, order})
				}
				named[file] = true
			}
		}
	}
	applied := appliedBy(known)
	for _, name := range s.files {
		var best use
		for _, u := range uses {
			if !s.areSiblings(u.file, name) {
				continue
			}
			if closer := similarity(u.file, name) - similarity(best.file, name); best.app == nil || closer > 0 || closer == 0 && u.order > best.order {
				best = u
			}
		}
		if best.app != nil && len(applied[name]) == 0 && s.holdsValues(name) {
			found = append(found, &environment{name: name, file: name, root: s.withSibling(best.app, best.file, name), installed: true, copied: true})
		}
	}
	return found
}

func (s *snapshot) valueFilesIn(app object) (files []string) {
	sources := sourcesOf(app)
	for _, source := range sources {
		dir, _ := s.argoFolder(source)
		for _, entry := range texts(source, "helm.valueFiles") {
			files = append(files, s.valueFiles(sources, dir, entry)...)
		}
	}
	return files
}

// areSiblings reports whether two paths differ in one word or run of words, as envs/dev/dev.yaml and envs/prod/prod.yaml do.
func (s *snapshot) areSiblings(a, b string) bool {
	if !isYAML(b) || a == b || strings.Count(a, "/") != strings.Count(b, "/") {
		return false
	}
	from, to := difference(a, b)
	return replaceWord(a, from, to) == b && s.chartOf(a) == s.chartOf(b) && s.holdsValues(a)
}

var wordOrMark = regexp.MustCompile(`[[:alnum:]]+|.`)

// difference returns the words in which the first unequal segments of two paths of the same depth differ.
func difference(a, b string) (from, to string) {
	as, bs := strings.Split(a, "/"), strings.Split(b, "/")
	i := 0
	for i < len(as)-1 && as[i] == bs[i] {
		i++
	}
	x, y := wordOrMark.FindAllString(as[i], -1), wordOrMark.FindAllString(bs[i], -1)
	for len(x) > 1 && len(y) > 1 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	for len(x) > 1 && len(y) > 1 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	return strings.Join(x, ""), strings.Join(y, "")
}

func replaceWord(in, from, to string) string {
	words, old := wordOrMark.FindAllString(in, -1), wordOrMark.FindAllString(from, -1)
	for i := 0; i+len(old) <= len(words); i++ {
		if slices.Equal(words[i:i+len(old)], old) {
			words = slices.Replace(words, i, i+len(old), to)
		}
	}
	return strings.Join(words, "")
}

func similarity(a, b string) int {
	if strings.Count(a, "/") != strings.Count(b, "/") {
		return 0
	}
	from, _ := difference(a, b)
	return len(a) - len(from)
}

// withSibling returns an Application with the same words replaced in the names of all its value files.
func (s *snapshot) withSibling(app object, file, sibling string) object {
	from, to := difference(file, sibling)
	app = clone(app)
	sources := sourcesOf(app)
	for _, source := range sources {
		dir, _ := s.argoFolder(source)
		entries := list(source, "helm.valueFiles")
		for i, entry := range texts(source, "helm.valueFiles") {
			names := s.valueFiles(sources, dir, entry)
			if len(names) != 1 || names[0] == path.Join(dir, "values.yaml") {
				continue
			}
			if ref, _, _ := strings.Cut(strings.TrimPrefix(entry, encrypted), "/"); strings.HasPrefix(ref, "$") {
				entries[i] = ref + "/" + replaceWord(names[0], from, to)
			} else {
				entries[i] = relative(dir, replaceWord(names[0], from, to))
			}
			members(source, "helm")["ignoreMissingValueFiles"] = true
		}
	}
	return app
}
