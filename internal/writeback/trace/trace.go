package trace

import (
	"maps"
	"slices"
	"strings"
)

// Files is the first segment of a key in a file that a template reads with .Files.Get. The second is the file's name.
const Files = ".Files"

// Trace is what one template rendered, and why.
type Trace struct {
	Lines []Line
	Reads []Read
	// Files holds the keys of each file that was read.
	Files map[string]any
}

// Line is a rendered line.
type Line struct {
	Text string
	// Place is where a template spells out the line's start. It is nil for what an action computes.
	Place *Place
}

// Read is the use of a key, set or not, for a range of lines. A condition stands at the line that was being written.
type Read struct {
	Key      []string
	From, To int
	// Guards is the field with which the body of a condition on the key starts.
	Guards string
	// Operand and Place are where a template names the key. The first is nil if that takes a function.
	Operand *Operand
	Place   *Place
}

// Operand is an expression such as .Values.a.b. Its uses in a condition and in that condition's body belong together.
type Operand struct {
	Text string
	Uses []Use
}

// Use is where an operand stands in its file.
type Use struct {
	Offset int
	// Alone is set if it is the whole first command of a pipeline.
	Alone bool
}

// Place is a point of a template, at one time that it was passed.
type Place struct {
	// File is Helm's name for the template, and is empty for a string that was given to tpl.
	File   string
	Offset int

	piece   *piece
	origins origins
}

// Scope is a map of the values that a template can name at some place.
type Scope struct {
	Expression string
	Key        []string
	// Item is set if a range goes over it and its siblings.
	Item bool
}

// Scopes returns the maps that the dot and the variables hold or lead to.
func (p *Place) Scopes() (scopes []Scope) {
	var visit func(expression string, value any, depth int)
	visit = func(expression string, value any, depth int) {
		keys, members := p.origins.of(value), asMap(value)
		for _, key := range keys {
			if len(key) == 0 || key[0] != Files {
				scopes = append(scopes, Scope{expression, key, p.origins.items[id(key)]})
			}
		}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if keys == nil && depth < 2 && name != "Subcharts" {
				visit(strings.TrimSuffix(expression, ".")+"."+name, members[name], depth+1)
			}
		}
	}
	for i, name := range p.piece.names {
		visit(name, p.piece.visible[i], 0)
	}
	return scopes
}

// Trace returns the trace of a template that has been rendered.
func (r *Recorder) Trace(template string) *Trace {
	t := &Trace{}
	for _, c := range r.open[0].calls {
		if c.name == template {
			t = r.lay(c)
		}
	}
	t.Files = r.parsed
	return t
}

func (r *Recorder) place(p *piece, offset int) *Place {
	return &Place{File: p.file, Offset: offset, piece: p, origins: r.origins}
}

// lay puts together what a call wrote.
func (r *Recorder) lay(c *call) *Trace {
	t := &Trace{Lines: []Line{{}}}
	for _, p := range c.pieces {
		from, offset := len(t.Lines)-1, p.offset
		var lines []Line
		for text := range strings.SplitSeq(p.output, "\n") {
			line := Line{Text: text}
			if p.text != "" {
				line.Place = r.place(p, offset+len(text)-len(strings.TrimLeft(text, " \t")))
			}
			lines, offset = append(lines, line), offset+len(text)+1
		}
		to := from + len(lines) - 1
		for _, read := range p.reads {
			t.Reads = append(t.Reads, Read{read.key, from, to, p.guards, read.operand, r.place(read.by, 0)})
		}
		for i, nested := range p.calls {
			inner := r.lay(nested)
			var moved []int
			if i == len(p.calls)-1 { // Earlier ones make its arguments.
				moved = align(inner.Lines, lines)
			}
			for _, read := range inner.Reads {
				if moved != nil {
					read.From, read.To = from+moved[read.From], from+moved[read.To]
				} else {
					read.From, read.To = from, to
				}
				t.Reads = append(t.Reads, read)
			}
		}
		if last := &t.Lines[from]; strings.TrimSpace(last.Text) == "" {
			last.Place = lines[0].Place
		}
		t.Lines[from].Text += lines[0].Text
		t.Lines = append(t.Lines, lines[1:]...)
	}
	return t
}

// align finds the lines that a named template wrote among those that an action made of them, and passes their places on.
// It returns where each line went, or nil if more was done to them than indenting.
func align(inner, outer []Line) []int {
	moved, next := make([]int, len(inner)), 0
	for i, line := range inner {
		if text := strings.TrimSpace(line.Text); text != "" {
			found := slices.IndexFunc(outer[next:], func(other Line) bool { return strings.TrimSpace(other.Text) == text })
			if found < 0 {
				return nil
			}
			next += found + 1
		}
		moved[i] = max(next-1, 0)
	}
	for i, line := range inner {
		if strings.TrimSpace(line.Text) != "" {
			outer[moved[i]].Place = line.Place
		}
	}
	return moved
}
