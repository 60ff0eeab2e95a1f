package slack

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/internal/text/glyph"
)

// All text on a card goes into the text elements of rich text blocks, in which Slack reads no
// markup, mention or link. What Slack cannot parse, an agent cannot inject.

const (
	ellipsis = "…"
	// maxElement is the most characters put in one text element.
	maxElement = 2000
)

// span is a run of text on one line, in one style.
type span struct {
	text  string
	style *slack.RichTextSectionTextStyle
	url   string
	time  time.Time
}

func plain(format string, args ...any) span { return span{text: fmt.Sprintf(format, args...)} }
func bold(text string) span {
	return span{text: text, style: &slack.RichTextSectionTextStyle{Bold: true}}
}
func code(text string) span {
	return span{text: text, style: &slack.RichTextSectionTextStyle{Code: true}}
}
func link(label, url string) span { return span{text: label, url: url} }

// date is shown in each reader's time zone.
func date(t time.Time) span { return span{text: t.UTC().Format("2 Jan 2006 15:04 MST"), time: t} }

// sheet collects rich text up to a size, and notes whether anything had to be left out.
type sheet struct {
	room     int
	cut      bool
	elements []slack.RichTextElement
}

// line adds one line. Line breaks in its spans are shown as escapes, so no value can start a line of its own.
func (s *sheet) line(spans ...span) {
	if elements := s.inline(spans); len(elements) > 0 {
		s.elements = append(s.elements, slack.NewRichTextSection(elements...))
	}
}

// note adds a line of our own that shows even on a full sheet.
func (s *sheet) note(spans ...span) {
	extra := sheet{room: maxElement}
	extra.line(spans...)
	s.elements = append(s.elements, extra.elements...)
}

// preformatted adds a code block, each of whose lines stays one line.
func (s *sheet) preformatted(lines []string) {
	var text strings.Builder
	for _, line := range lines {
		if text.Len() > s.room+1 {
			break // take will cut it anyway
		}
		text.WriteString(visible(line) + "\n")
	}
	if elements := textElements(s.take(strings.TrimSuffix(text.String(), "\n")), nil); len(elements) > 0 {
		s.elements = append(s.elements, &slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: elements})
	}
}

// quote adds someone else's words. The bar beside a quote runs down all of its lines, and no text can end it.
func (s *sheet) quote(heading span, body string) {
	elements := s.inline([]span{heading})
	if body != "" {
		elements = append(elements, textElements(s.take("\n"+body), nil)...)
	}
	if len(elements) > 0 {
		s.elements = append(s.elements, &slack.RichTextQuote{Type: slack.RTEQuote, Elements: elements})
	}
}

// block returns the sheet as one block, or none if it is empty.
func (s *sheet) block(id string) []slack.Block {
	if len(s.elements) == 0 {
		return nil
	}
	return []slack.Block{slack.NewRichTextBlock(id, s.elements...)}
}

func (s *sheet) inline(spans []span) []slack.RichTextSectionElement {
	var elements []slack.RichTextSectionElement
	for _, part := range localised(spans) {
		switch text := s.take(visible(part.text)); {
		case text == "":
		case part.url != "":
			elements = append(elements, slack.NewRichTextSectionLinkElement(part.url, text, part.style))
		case part.time.Unix() > 0 && part.time.Unix() < math.MaxInt32:
			elements = append(elements, slack.NewRichTextSectionDateElement(part.time.Unix(), "{date_short_pretty} at {time}", nil, &text))
		default:
			elements = append(elements, textElements(text, part.style)...)
		}
	}
	return elements
}

// stamp finds a time in one of our sentences. One in a value has quotes around it, and stays as it is.
var stamp = regexp.MustCompile(` (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)(?:[ .,;]|$)`)

// localised has each reader see the times in plain spans in their own zone.
func localised(spans []span) (parts []span) {
	for _, part := range spans {
		for part.style == nil && part.url == "" {
			at := stamp.FindStringSubmatchIndex(part.text)
			if at == nil {
				break
			}
			written := part.text[at[2]:at[3]]
			moment, _ := time.Parse(time.RFC3339, written) // It is zero, and so stays text, if there is no such day.
			parts, part.text = append(parts, span{text: part.text[:at[2]]}, span{text: written, time: moment}), part.text[at[3]:]
		}
		parts = append(parts, part)
	}
	return parts
}

// take returns as much of text as there is room for.
func (s *sheet) take(text string) string {
	if s.cut {
		return ""
	}
	kept := clip(text, s.room)
	s.cut = kept != text
	s.room -= weight(kept)
	return kept
}

func textElements(text string, style *slack.RichTextSectionTextStyle) []slack.RichTextSectionElement {
	var elements []slack.RichTextSectionElement
	for chunk := range slices.Chunk([]rune(text), maxElement) {
		elements = append(elements, slack.NewRichTextSectionTextElement(string(chunk), style))
	}
	return elements
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// weight is the size of text in bytes after Slack's escaping, which no way of counting exceeds.
func weight(text string) int {
	return len(text) + 4*strings.Count(text, "&") + 3*(strings.Count(text, "<")+strings.Count(text, ">"))
}

// clip cuts text to a weight, between characters, and marks the cut with an ellipsis.
func clip(text string, limit int) string {
	used := 0
	for i, r := range text {
		if used += weight(string(r)); used > limit {
			return text[:i] + ellipsis
		}
	}
	return text
}

// visible writes as escapes the characters that would hide, reorder or break up the text around them.
func visible(text string) string { return escapeUnless(text, unicode.IsPrint) }

// prose is visible for text in paragraphs. It keeps line breaks, and the joiners that scripts and emoji need.
func prose(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.TrimSpace(text))
	return escapeUnless(text, func(r rune) bool { return unicode.IsGraphic(r) || r == '\n' || r == '\u200c' || r == '\u200d' })
}

// sentence puts a message on one line of limited weight.
func sentence(text string, limit int) string {
	return clip(visible(strings.Join(strings.Fields(text), " ")), limit)
}

func escapeUnless(text string, keep func(rune) bool) string {
	return glyph.Spell(text, keep, func(r rune) string {
		if r == '\n' {
			return `\n`
		}
		return glyph.Escape(r)
	})
}

// label is a text object for our own fixed words.
func label(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}
