package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrShared reports a value that is written once, under an anchor, and used in several places.
var ErrShared = errors.New("the value comes from a YAML anchor that other values share")

// Apply makes changes to one document of a text. Each splice is parsed again and must give exactly
// the intended values in every document, so the result is right or there is an error.
func Apply(text []byte, document int, changes ...Change) ([]byte, error) {
	if cr, lf := []byte("\r"), []byte("\n"); bytes.Contains(text, cr) && !bytes.Contains(text, lf) {
		edited, err := Apply(bytes.ReplaceAll(text, cr, lf), document, changes...)
		return bytes.ReplaceAll(edited, lf, cr), err
	}
	body, hadBOM := bytes.CutPrefix(text, []byte(bom))
	f, err := parse(body)
	if err != nil {
		return nil, err
	}
	if document < 0 || document >= max(len(f.values), 1) {
		return nil, fmt.Errorf("the file has no document %d", document+1)
	}
	for _, c := range changes {
		if f, err = f.apply(document, c); err != nil {
			return nil, fmt.Errorf("/%s: %w", strings.Join(c.Path, "/"), err)
		}
	}
	if hadBOM {
		return []byte(bom + f.text), nil
	}
	return []byte(f.text), nil
}

func (f *file) apply(document int, c Change) (*file, error) {
	from, _ := Get(f.values, strconv.Itoa(document))
	to, err := c.On(from)
	if err != nil {
		return nil, err
	}
	for _, s := range steps(nil, from, to) {
		if f, err = f.take(document, s, c.Comment, c.Shared); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// take returns the first of a step's possible splices that reads back as intended.
func (f *file) take(document int, s step, comment string, sharing Sharing) (*file, error) {
	want := slices.Clone(f.values)
	if len(want) == 0 {
		want = []any{nil}
	}
	var err error
	if want[document], err = s.on(want[document]); err != nil {
		return nil, err
	}
	attempts, err := f.attempts(document, s, comment)
	switch {
	case err != nil && sharing == AtAnchor:
		return f.atAnchor(document, s, comment, want)
	case err != nil && sharing == Apart:
		if f, err = f.apart(document, s); err == nil {
			return f.take(document, s, comment, sharing)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, text := range attempts {
		if next, err := parse([]byte(text)); err == nil && Equal(next.values, want) {
			return next, f.checkComments(document, s, next)
		}
	}
	return nil, errors.New("the YAML is laid out in a way that cannot be edited in place")
}

// checkComments refuses a step that writes a map or list anew and loses a comment in it. Those of what is removed go with it.
func (f *file) checkComments(document int, s step, next *file) error {
	emptied := s.value == nil || Equal(s.value, []any{}) || Equal(s.value, map[string]any{})
	if s.verb != replace || emptied || len(f.roots) == 0 {
		return nil
	}
	old := f.roots[document]
	for _, segment := range s.path {
		i := position(old, segment)
		if i < 0 {
			return nil
		}
		old = f.entries(old)[i].value
	}
	for _, comment := range commentsBelow(old) {
		if strings.Count(next.text, comment) < strings.Count(f.text, comment) && !strings.HasPrefix(comment, commentPrefix) {
			return errors.New("the value would be written anew, without a comment that is in it")
		}
	}
	return nil
}

func commentsBelow(n *yaml.Node) (comments []string) {
	for _, child := range n.Content {
		for line := range strings.Lines(child.HeadComment + "\n" + child.LineComment + "\n" + child.FootComment) {
			if line = strings.TrimSpace(line); line != "" {
				comments = append(comments, line)
			}
		}
		comments = append(comments, commentsBelow(child)...)
	}
	return comments
}

func (f *file) attempts(document int, s step, comment string) ([]string, error) {
	if len(s.path) == 0 {
		return f.replaceRoot(document, s.value, comment), nil
	}
	parent := f.roots[document]
	for _, segment := range s.path[:len(s.path)-1] {
		i := position(parent, segment)
		if i < 0 || f.aliased(parent) {
			return nil, ErrShared
		}
		parent = f.entries(parent)[i].value
	}
	if parent.Kind == yaml.AliasNode || f.aliased(parent) {
		return nil, ErrShared
	}
	i := position(parent, s.last())
	if s.verb == remove && i < 0 {
		return nil, ErrShared
	}
	if s.verb != insert && i >= 0 {
		if old := f.entries(parent)[i].value; f.aliased(old) || s.verb == replace && borrows(old) {
			return nil, ErrShared
		}
	}
	return f.splices(document, parent, s, comment), nil
}

// splices returns the texts that a step in a map or list may give.
func (f *file) splices(document int, parent *yaml.Node, s step, comment string) []string {
	c := collection{file: f, layout: f.layout(f.roots[document]), node: parent, entries: f.entries(parent), comment: comment}
	switch i := position(parent, s.last()); {
	case s.verb == insert, s.verb == replace && i < 0: // A key that << brings in is overridden.
		return c.insert(s)
	case i < 0:
		return nil
	case s.verb == remove:
		return c.remove(i)
	default:
		return c.replace(c.entries[i], s.value)
	}
}

// position returns the entry of a node that a segment names, or -1. Of two equal keys, the last counts.
func position(n *yaml.Node, segment string) int {
	if i, err := strconv.Atoi(segment); n.Kind == yaml.SequenceNode && err == nil && i < len(n.Content) {
		return i
	}
	for i := len(n.Content) - 2; n.Kind == yaml.MappingNode && i >= 0; i -= 2 {
		if n.Content[i].Value == segment && n.Content[i].ShortTag() != "!!merge" {
			return i / 2
		}
	}
	return -1
}

// borrows reports whether a node is an alias, or a map that takes members from one.
func borrows(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || slices.ContainsFunc(n.Content, func(key *yaml.Node) bool { return key.ShortTag() == "!!merge" })
}

// replaceRoot fills a document that is empty, or empties one.
func (f *file) replaceRoot(document int, value any, comment string) []string {
	text := strings.Join(append(commentLines(comment), layout{step: 2, dash: 2}.block(value)...), f.newline)
	if len(f.roots) == 0 || isOmitted(f.roots[document]) {
		if f.text != "" && !strings.HasSuffix(f.text, "\n") {
			text = f.newline + text
		}
		return []string{f.text + text + f.newline}
	}
	from, to := f.start(f.roots[document]), f.end(f.roots[document])
	return []string{f.splice(cut{from, to, text}), f.splice(cut{from, to, inline(value, true)})}
}

// cut replaces the bytes from one offset up to another.
type cut struct {
	from, to int
	text     string
}

// splice makes cuts that are given in order.
func (f *file) splice(cuts ...cut) string {
	var b strings.Builder
	done := 0
	for _, c := range cuts {
		b.WriteString(f.text[done:max(done, c.from)])
		b.WriteString(c.text)
		done = max(done, c.from, c.to)
	}
	return b.String() + f.text[done:]
}
