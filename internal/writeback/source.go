package writeback

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/countersign/countersign/internal/writeback/trace"
)

// A trace leads from a rendered line to the template that spells it out. This file finds its way in that template's text.

var (
	action     = regexp.MustCompile(`(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}|\{\{.*?\}\}`)
	opening    = regexp.MustCompile(`^\{\{-?\s*(if|with|range|define|block)\b`)
	closing    = regexp.MustCompile(`^\{\{-?\s*end\b`)
	alternate  = regexp.MustCompile(`^\{\{-?\s*else\b`)
	silent     = regexp.MustCompile(`^\{\{-?\s*(/\*|\$\w*\s*:?=)`)
	indenting  = regexp.MustCompile(`\bn?indent\s+(\d+)`)
	memberHead = regexp.MustCompile(`^(- +)?[^\s#]+: +`)
)

// source is a template in the checkout.
type source struct {
	// name is Helm's, and file the checkout's.
	name, file string
	text       string
}

// splice replaces some bytes of a source.
type splice struct {
	from, to int
	text     string
}

// chartFile returns where the checkout holds a file of one of the release's charts, or "" if it does not.
func (p *planner) chartFile(chart *chartv2.Chart, file *common.File) string {
	var same []string
	for _, name := range p.output.Read {
		if name != file.Name && !strings.HasSuffix(name, "/"+file.Name) {
			continue
		}
		if content, _ := p.tree.Read(name); bytes.Equal(bytes.TrimPrefix(content, []byte("\ufeff")), file.Data) {
			same = append(same, name)
		}
	}
	folder := chart.Name()
	if chart.IsRoot() {
		folder = p.object.Source.Dir
	}
	for _, name := range same {
		if strings.HasSuffix("/"+name, "/"+path.Join(folder, file.Name)) || len(same) == 1 {
			return name
		}
	}
	return ""
}

func (p *planner) sourceOf(s *search, place *trace.Place) (src source, ok bool) {
	if place == nil {
		return src, false
	}
	chart, file := s.release.Template(place.File)
	if file == nil {
		return src, false
	}
	src = source{name: place.File, file: p.chartFile(chart, file), text: string(file.Data)}
	return src, src.file != ""
}

// edited returns the text after splices that do not overlap.
func (s source) edited(splices ...splice) string {
	var text strings.Builder
	done := 0
	for _, cut := range slices.SortedStableFunc(slices.Values(splices), func(a, b splice) int { return cmp.Compare(a.from, b.from) }) {
		if strings.Contains(s.text, "\r\n") {
			cut.text = strings.ReplaceAll(cut.text, "\n", "\r\n")
		}
		text.WriteString(s.text[done:max(done, cut.from)] + cut.text)
		done = max(done, cut.to)
	}
	return text.String() + s.text[done:]
}

// fileOf returns what the checkout's file holds once its template is another text.
func (p *planner) fileOf(s source, text string) File {
	before, _ := p.tree.Read(s.file)
	return File{Path: s.file, Before: before, After: []byte(string(before[:len(before)-len(s.text)]) + text)}
}

func (s source) column(offset int) int {
	return offset - strings.LastIndexByte(s.text[:offset], '\n') - 1
}

// masked returns the text with each action's bytes, line breaks included, replaced by zeros.
func (s source) masked() string {
	return action.ReplaceAllStringFunc(s.text, func(found string) string { return strings.Repeat("\x00", len(found)) })
}

func lineEnd(text string, offset int) int {
	if n := strings.IndexAny(text[offset:], "\r\n"); n >= 0 {
		return offset + n
	}
	return len(text)
}

// value returns the span of what follows the key that starts at an offset, up to a comment or the line's end.
func (s source) value(offset int) (from, to int, ok bool) {
	masked := s.masked()
	line, _, _ := strings.Cut(masked[offset:lineEnd(masked, offset)], " #")
	line = strings.TrimRight(line, " \t")
	head := memberHead.FindString(line)
	return offset + len(head), offset + len(line), head != ""
}

// sourceLine is what a line of a template does.
type sourceLine struct {
	// writes is set if it may render something, at a column. member is set if that is spelled out, and no item.
	writes, member bool
	column         int
	// nesting counts the conditions and ranges that are open after it, and is negative if it leaves one that was open before all.
	nesting int
}

func (s source) line(masked string, from, to, nesting int) sourceLine {
	text := strings.TrimSpace(strings.ReplaceAll(masked[from:to], "\x00", ""))
	l := sourceLine{writes: text != "" && text[0] != '#', column: indentOf(masked[from:to]), nesting: nesting}
	l.member = l.writes && text[0] != '-'
	for _, found := range action.FindAllString(s.text[from:to], -1) {
		switch {
		case opening.MatchString(found):
			l.nesting++
		case closing.MatchString(found), alternate.MatchString(found) && l.nesting == 0:
			l.nesting--
		case !l.writes && !alternate.MatchString(found) && !silent.MatchString(found):
			if width := indenting.FindStringSubmatch(found); width != nil {
				l.column, _ = strconv.Atoi(width[1])
			}
			l.writes = true
		}
	}
	return l
}

// blockEnds returns the ends of lines after which a block, from the line of an offset on, can take another member or item
// whatever its conditions say. The last comes first.
func (s source) blockEnds(offset, column int, isList bool) (ends []int) {
	masked, nesting, filled := s.masked(), 0, true
	for from := offset; from < len(masked); {
		to := lineEnd(masked, from)
		l := s.line(masked, from, to, nesting)
		outside := l.writes && l.column < column || isList && l.member && l.column == column || strings.HasPrefix(masked[from:], "---")
		if nesting = l.nesting; outside && from > offset || nesting < 0 {
			break
		}
		if filled = filled || l.writes; filled && nesting == 0 {
			ends, filled = append(ends, to), false
		}
		from = to + strings.IndexByte(masked[to:]+"\n", '\n') + 1
	}
	slices.Reverse(ends)
	return ends
}

// gap is a place in a template for more members or items of a map or list.
type gap struct {
	source
	place          *trace.Place
	offset, column int
}

func (g gap) filled(lines []string) splice {
	margin := "\n" + strings.Repeat(" ", g.column)
	return splice{g.offset, g.offset, margin + strings.Join(lines, margin)}
}

// gaps returns the places where the last of some levels can get a last item, or another member, best first.
func (p *planner) gaps(s *search, levels []level, isList, first bool) (gaps []gap) {
	l := levels[len(levels)-1]
	column, starts := l.column+l.node.Column-1, l.starts()
	switch {
	case l.node.Tag == "!!null" && l.node.Value == "":
		column = indentOf(s.lines[l.from].Text) + 2
	case l.isFlow(), starts == nil:
		return nil
	}
	// after adds the ends of the block that goes on from a rendered line, at a rendered column.
	after := func(line, block int, isList, first bool) {
		place := s.lines[line].Place
		src, ok := p.sourceOf(s, place)
		if !ok || strings.TrimSpace(s.lines[line].Text) == "" {
			return
		}
		shift := src.column(place.Offset) - indentOf(s.lines[line].Text)
		ends := src.blockEnds(place.Offset, block+shift, isList)
		if first && ends != nil {
			ends = append([]int{ends[len(ends)-1]}, ends...)
		}
		for _, end := range ends[:min(len(ends), 2)] {
			if column+shift >= 0 && !slices.ContainsFunc(gaps, func(g gap) bool { return g.name == src.name && g.offset == end }) {
				gaps = append(gaps, gap{src, place, end, column + shift})
			}
		}
	}
	after(l.from, column, isList, first)
	for _, line := range slices.Backward(starts) {
		if len(gaps) == 0 {
			after(line, column, isList, false)
		}
	}
	// A named template that writes it may serve others too. Its caller can go on where it stops.
	for _, outer := range slices.Backward(levels[max(len(levels)-4, 0) : len(levels)-1]) {
		own, callers := s.lines[l.from].Place, s.lines[outer.from].Place
		if callers != nil && (own == nil || own.File != callers.File) {
			after(outer.from, outer.column+outer.node.Column-1, outer.node.Kind == yaml.SequenceNode, false)
			break
		}
	}
	return gaps
}
