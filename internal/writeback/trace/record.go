package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"
)

// maxBound bounds the reads that one variable stands for.
const maxBound = 32

// Recorder follows one render.
type Recorder struct {
	sites    []*site
	accesses []access
	origins  origins
	prefix   []string
	files    map[string][]byte
	parsed   map[string]any

	// open are the pipelines that are being evaluated, below one that stands for the render.
	open  []*piece
	log   []reading
	bound map[string][]reading
}

// piece is what a site did when it was reached.
type piece struct {
	*site
	visible []any
	output  string
	reads   []reading
	calls   []*call
	since   int // the length of the log when it began
}

// call is a run of a template.
type call struct {
	name   string
	pieces []*piece
}

type reading struct {
	key     []string
	value   any
	operand *Operand
	by      *piece
}

// NewRecorder returns a recorder for the very maps that templates will be given. The prefix leads to the values of the
// chart whose template is of interest, and the files are that chart's.
func NewRecorder(values map[string]any, prefix []string, files map[string][]byte) *Recorder {
	r := &Recorder{origins: newOrigins(), prefix: prefix, files: files, parsed: map[string]any{}, open: []*piece{{}}, bound: map[string][]reading{}}
	r.origins.adopt(values, [][]string{{}})
	return r
}

// Funcs returns the functions that instrumented templates call.
func (r *Recorder) Funcs() template.FuncMap {
	return template.FuncMap{
		"traceCall": r.call, "traceText": r.text, "traceEnter": r.enter, "traceLeave": r.leave,
		"traceRead": r.read, "traceLook": r.look, "traceFile": r.file, "traceTemplate": r.template,
		"traceMark": func() int { return len(r.log) }, "traceCopy": r.copy,
	}
}

func (r *Recorder) current() *piece { return r.open[len(r.open)-1] }

func (r *Recorder) call(name string) string {
	r.current().calls = append(r.current().calls, &call{name: name})
	return ""
}

func (r *Recorder) reach(site int, visible []any) *piece {
	p := &piece{site: r.sites[site], visible: visible, output: r.sites[site].text, since: len(r.log)}
	if calls := r.current().calls; len(calls) > 0 {
		calls[len(calls)-1].pieces = append(calls[len(calls)-1].pieces, p)
	}
	return p
}

func (r *Recorder) text(site int, visible ...any) string { return r.reach(site, visible).output }

func (r *Recorder) enter(site int, visible ...any) *piece {
	r.open = append(r.open, r.reach(site, visible))
	return r.current()
}

func (r *Recorder) leave(p *piece, value any) any {
	r.open = r.open[:len(r.open)-1]
	if p.prints && value != nil {
		p.output = strings.ReplaceAll(fmt.Sprint(value), "<no value>", "")
	}
	if p.ranges {
		r.origins.markItems(value)
	}
	for _, name := range p.binds {
		var earlier []reading
		if p.reassigns {
			earlier = r.bound[name]
		}
		reads := slices.Concat(r.log[p.since:min(p.since+maxBound, len(r.log))], earlier)
		r.bound[name] = reads[:min(maxBound, len(reads))]
	}
	return value
}

func (r *Recorder) note(reads ...reading) {
	r.log, r.current().reads = append(r.log, reads...), append(r.current().reads, reads...)
}

func (r *Recorder) read(number int, base any) any {
	a := r.accesses[number]
	keys := r.origins.of(base)
	if a.continues && base == nil && len(r.current().reads) > 0 { // As in (.Values.absent).member.
		keys = [][]string{r.log[len(r.log)-1].key}
	}
	r.note(r.bound[a.binding]...)
	r.follow(base, keys, a.chain, a.operand)
	return base
}

// look notes that members, which the first arguments name, are looked up in the last.
func (r *Recorder) look(arguments ...any) any {
	var chain []string
	base := arguments[len(arguments)-1]
	for _, name := range arguments[:len(arguments)-1] {
		chain = append(chain, fmt.Sprint(name))
	}
	r.follow(base, r.origins.of(base), chain, nil)
	return base
}

func (r *Recorder) follow(value any, keys [][]string, chain []string, operand *Operand) {
	for _, name := range chain {
		if name == "AsMap" {
			continue
		}
		parent := asMap(value)
		list, isList := value.([]any)
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			value = list[i]
		} else if parent != nil || value == nil || isList {
			value = parent[name]
		} else {
			return
		}
		if known := r.origins.of(value); known != nil {
			keys = known
			continue
		}
		if keys = extend(keys, name); name == "Values" && parent["Release"] != nil { // Library charts replace them with a copy.
			keys = [][]string{r.prefix}
		}
		r.origins.adopt(value, keys)
	}
	for _, key := range keys {
		r.note(reading{key, value, operand, r.current()})
	}
}

func (r *Recorder) file(name string) string {
	if _, known := r.parsed[name]; !known {
		var value map[string]any
		_ = yaml.Unmarshal(r.files[name], &value) // Other files have no keys.
		r.parsed[name] = value
	}
	r.note(reading{key: []string{Files, name}, value: r.parsed[name], by: r.current()})
	return name
}

// template instruments a string that is given to tpl.
func (r *Recorder) template(source string) string {
	if !strings.Contains(source, "{{") {
		return source
	}
	return r.Instrument("", source)
}

// copy notes that a value may be made of the maps that were read since a mark.
func (r *Recorder) copy(since int, merged bool, value any) any {
	if made := asMap(value); made != nil && made["Release"] == nil && (merged || r.origins.of(made) == nil) {
		r.origins.adopt(made, sourcesOf(made, r.log[since:], r.current()))
	}
	return value
}
