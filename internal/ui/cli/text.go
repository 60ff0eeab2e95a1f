package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/countersign/countersign/internal/text/glyph"
)

// Colour is an ANSI style.
type Colour string

// The colours.
const (
	Plain  Colour = ""
	Bold   Colour = "1"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Line returns text for one line of a terminal. Control characters, line breaks among them, show as escapes such as \x1b.
func Line(text string) string {
	return glyph.Spell(text, unicode.IsGraphic, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// Lines returns each line of text, as Line does.
func Lines(text string) []string {
	lines := strings.Split(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
	for i := range lines {
		lines[i] = Line(lines[i])
	}
	return lines
}

// IsTerminal reports whether a person reads w as it is written.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Text writes for people. Whatever it is given stays text: nothing can steer the terminal or start a line of its own.
type Text struct {
	out    io.Writer
	colour bool
	rows   []row
}

type row struct {
	colour Colour
	cells  []string
}

// NewText returns a Text that uses colour on a terminal, unless NO_COLOR is set.
func NewText(w io.Writer) *Text {
	return &Text{out: w, colour: IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Printf adds one line. It ends a table.
func (t *Text) Printf(colour Colour, format string, args ...any) {
	t.Row(colour, fmt.Sprintf(format, args...))
}

// Row adds a row to a table. Neighbouring rows of more than one cell are aligned; Row(Plain) is an empty line.
func (t *Text) Row(colour Colour, cells ...string) {
	r := row{colour: colour}
	for _, cell := range cells {
		r.cells = append(r.cells, Line(cell))
	}
	t.rows = append(t.rows, r)
}

// Flush writes what has been added.
func (t *Text) Flush() error {
	var text strings.Builder
	var widths []int
	for i, r := range t.rows {
		if len(r.cells) < 2 {
			widths = nil
		} else if widths == nil {
			widths = measure(t.rows[i:])
		}
		var padded strings.Builder
		for column, cell := range r.cells {
			padded.WriteString(cell)
			if column < len(r.cells)-1 {
				padded.WriteString(strings.Repeat(" ", widths[column]-utf8.RuneCountInString(cell)+2))
			}
		}
		line := strings.TrimRight(padded.String(), " ")
		if t.colour && r.colour != Plain {
			line = "\x1b[" + string(r.colour) + "m" + line + "\x1b[0m"
		}
		text.WriteString(line + "\n")
	}
	t.rows = nil
	_, err := io.WriteString(t.out, text.String())
	return err
}

// measure returns the column widths of the table that starts at the first row.
func measure(rows []row) (widths []int) {
	for _, r := range rows {
		if len(r.cells) < 2 {
			break
		}
		for column, cell := range r.cells[:len(r.cells)-1] {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	return widths
}
