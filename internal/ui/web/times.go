package web

import (
	"fmt"
	"html/template"
	"regexp"
	"time"
)

// moment finds the times in Countersign's own sentences. A value that they quote follows no such word.
var moment = regexp.MustCompile(`\b(at|until|since) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)`)

// when is a time in UTC, which the script turns into the reader's.
func when(t time.Time) template.HTML {
	return template.HTML(fmt.Sprintf(`<time class="clock" datetime="%s">%s</time>`, t.UTC().Format(time.RFC3339), t.UTC().Format("2 Jan 2006, 15:04 UTC"))) //nolint:gosec // It holds only a time.
}

func relative(t time.Time) template.HTML {
	return template.HTML(fmt.Sprintf(`<time datetime="%s">%s</time>`, t.UTC().Format(time.RFC3339), distance(time.Until(t)))) //nolint:gosec // It holds only a time.
}

// due is for what has yet to happen, which is never "ago".
func due(t time.Time) template.HTML {
	if !t.After(time.Now()) {
		return "now"
	}
	return relative(t)
}

// distance counts no seconds, so that a page is not out of date as soon as it is drawn.
func distance(ahead time.Duration) string {
	const day = 24 * time.Hour
	size, unit, name := ahead.Abs(), time.Minute, "minute"
	switch {
	case size < time.Minute && ahead > 0:
		return "within a minute"
	case size < time.Minute:
		return "just now"
	case size >= 2*365*day:
		unit, name = 365*day, "year"
	case size >= 2*day:
		unit, name = day, "day"
	case size >= 2*time.Hour:
		unit, name = time.Hour, "hour"
	}
	if ahead > 0 {
		return "in " + count(int(size/unit), name, name+"s")
	}
	return count(int(size/unit), name, name+"s") + " ago"
}

// prose is a sentence of Countersign's, as text, with its times made readable.
func prose(text string) template.HTML {
	escaped := template.HTMLEscapeString(visible(text))
	return template.HTML(moment.ReplaceAllStringFunc(escaped, func(match string) string { //nolint:gosec // It has just been escaped.
		parts := moment.FindStringSubmatch(match)
		t, err := time.Parse(time.RFC3339, parts[2])
		if err != nil {
			return match
		}
		return parts[1] + " " + string(when(t))
	}))
}
