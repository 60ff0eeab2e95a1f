package references

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// placeholder matches a variable of Flux or Argo CD, an action of a template, and a wildcard.
	placeholder = regexp.MustCompile(`\$\{[^}]*\}|\$\w+|\{\{.*?\}\}|\*+/?|\?|\[[^]]*\]`)
	// setValue matches a parameter that an ApplicationSet spells out itself.
	setValue = regexp.MustCompile(`^\{\{ *\.?values\.(\w+) *\}\}$`)
	// sourceRef matches the name of another source at the start of a value file.
	sourceRef = regexp.MustCompile(`^\$[\w-]+/`)
)

// pattern matches the end of a path, since what a path is relative to is often not known.
type pattern struct {
	literal    string
	expression *regexp.Regexp
}

// in reports whether it matches any of the names, each of which is between a slash and a line break.
func (p pattern) in(names string) bool {
	if p.expression != nil {
		return strings.Contains(names, p.literal) && p.expression.MatchString(names)
	}
	return p.literal == "." || strings.Contains(names, "/"+p.literal+"\n")
}

// Readers returns the declarations that may read any of the files, however a build completes them.
func (x *Index) Readers(files ...string) []*Declaration {
	names := x.around(files)
	return slices.DeleteFunc(slices.Clone(x.Declarations), func(d *Declaration) bool {
		return !slices.ContainsFunc(x.patternsOf(d), func(p pattern) bool { return p.in(names) })
	})
}

// around lists what leads to the files, the folders above that, and the names that links give them.
func (x *Index) around(files []string) string {
	var list strings.Builder
	seen := Set{}
	add := func(name string) {
		for ; !seen[name]; name = path.Dir(name) {
			seen[name] = true
			list.WriteString("/" + name + "\n")
		}
	}
	for _, file := range files {
		for name := range x.Leading(file) {
			add(name)
			for link, dir := range x.folderLinks {
				if below, ok := strings.CutPrefix(name, dir+"/"); ok {
					add(path.Join(link, below))
				}
			}
		}
	}
	return list.String()
}

func (x *Index) patternsOf(d *Declaration) []pattern {
	if d.GetKind() != "" && !slices.Contains(ownerKinds, d.GetKind()) {
		return nil
	}
	s := x.settingsOf(d)
	if d.patterns != nil {
		return d.patterns
	}
	paths := slices.Concat(s["path"], s["dir"], s["chart"], s["valuesFiles"])
	if paths == nil && d.Whole() && d.GetKind() != "HelmRelease" {
		paths = []string{"."}
	}
	for _, entry := range slices.Concat(s["valueFiles"], s["components"]) {
		entry = strings.TrimPrefix(entry, "secrets://")
		// Any other lies below the source's own path.
		if strings.Contains(entry, "..") || strings.IndexAny(entry, "/${") == 0 {
			paths = append(paths, sourceRef.ReplaceAllString(entry, ""))
		}
	}
	d.patterns = []pattern{}
	for _, text := range paths {
		d.patterns = append(d.patterns, s.pattern(text))
	}
	return d.patterns
}

func (s settings) pattern(text string) pattern {
	if text = tail(text); !placeholder.MatchString(text) {
		return pattern{literal: text}
	}
	var p pattern
	expression, done := "", 0
	for _, at := range append(placeholder.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		// A variable may be empty, or bring its own slashes.
		literal := strings.Trim(text[done:at[0]], "/")
		if len(literal) > len(p.literal) {
			p.literal = literal
		}
		expression += "/?" + regexp.QuoteMeta(literal) + "/?" + s.alternatives(text[at[0]:at[1]])
		done = at[1]
	}
	p.expression = regexp.MustCompile(strings.ToValidUTF8(expression, ".") + "\n")
	return p
}

// alternatives returns an expression for what a placeholder may stand for.
func (s settings) alternatives(text string) string {
	if text == "" {
		return ""
	}
	match := setValue.FindStringSubmatch(text)
	if match == nil || s[opaque] != nil || s[match[1]] == nil {
		return ".*"
	}
	var choices []string
	for _, value := range s[match[1]] {
		if placeholder.MatchString(value) || strings.Contains(value, "..") {
			return ".*"
		}
		choices = append(choices, regexp.QuoteMeta(strings.TrimPrefix(path.Clean("/"+value), "/")))
	}
	return "(?:" + strings.Join(choices, "|") + ")"
}

// tail returns the part of a path that is the same wherever it starts.
func tail(text string) string {
	if i := strings.LastIndex(text, "../"); i >= 0 {
		text = text[i+len("../"):]
	}
	if text = path.Clean(strings.TrimLeft(text, "/")); text == ".." {
		return "."
	}
	return text
}
