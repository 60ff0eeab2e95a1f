package judge

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Tally holds all that was sampled, in one repository or in several.
type Tally struct {
	environments, owners int
	drawn                []sampled
	outcomes             []Outcome
}

// Add counts another tally in.
func (t *Tally) Add(other Tally) {
	t.environments, t.owners = t.environments+other.environments, t.owners+other.owners
	t.drawn, t.outcomes = append(t.drawn, other.drawn...), append(t.outcomes, other.outcomes...)
}

// With returns the cases that have a verdict.
func (t *Tally) With(v Verdict) []Outcome {
	return slices.DeleteFunc(slices.Clone(t.outcomes), func(o Outcome) bool { return o.Verdict != v })
}

// Print counts the sampled owners by cause, and the changes by verdict.
func (t *Tally) Print(w io.Writer, title string) {
	fmt.Fprintf(w, "%s: %d environments, %d owners\n", title, t.environments, t.owners)
	causes := map[string]int{}
	for _, o := range t.drawn {
		causes[o.Cause]++
	}
	var parts []string
	for _, cause := range sorted(causes) {
		parts = append(parts, fmt.Sprint(causes[cause], " ", cause))
	}
	fmt.Fprintf(w, "  %d owners sampled: %s\n", len(t.drawn), strings.Join(parts, ", "))
	parts = nil
	for _, v := range []Verdict{Exact, WithConsequences, Refused, Failed, Wrong, Unverified} {
		parts = append(parts, fmt.Sprint(len(t.With(v)), " ", v))
	}
	fmt.Fprintf(w, "  %d changes: %s\n", len(t.outcomes), strings.Join(parts, ", "))
	if len(t.outcomes) == 0 {
		return
	}
	var seconds, memory []float64
	for _, o := range t.outcomes {
		seconds, memory = append(seconds, o.CPUSeconds), append(memory, o.PeakMiB)
	}
	slices.Sort(seconds)
	percent := 100 / float64(len(t.outcomes))
	fmt.Fprintf(w, "  proven: %.1f%% exactly, %.1f%% with consequences included\n", percent*float64(len(t.With(Exact))), percent*float64(len(t.With(Exact))+len(t.With(WithConsequences))))
	fmt.Fprintf(w, "  plan: %.1f s of CPU at the median, %.1f s and %.0f MiB at most\n", seconds[len(seconds)/2], slices.Max(seconds), slices.Max(memory))
}

// PrintCases groups what was not proven, the most frequent first.
func (t *Tally) PrintCases(w io.Writer) {
	for _, v := range []Verdict{Refused, Failed} {
		groups := map[string][]Outcome{}
		for _, o := range t.With(v) {
			reason := gist(o.Said)
			groups[reason] = append(groups[reason], o)
		}
		reasons := sorted(groups)
		slices.SortStableFunc(reasons, func(a, b string) int { return len(groups[b]) - len(groups[a]) })
		for _, reason := range reasons {
			fmt.Fprintf(w, "%d %s: %s\n", len(groups[reason]), v, reason)
			for _, o := range groups[reason] {
				fmt.Fprintf(w, "    %s (%s): %.200s\n", o.Folder, o.What, strings.Join(strings.Fields(o.Said), " "))
			}
		}
	}
	for _, o := range slices.Concat(t.With(Unverified), t.With(Wrong)) {
		fmt.Fprintf(w, "%s: %s (%s) edits %s\n    %.400s\n", o.Verdict, o.Folder, o.What, strings.Join(o.Files, ", "), slices.Concat(o.Faults, o.Doubts)[0])
	}
}

var particular = regexp.MustCompile(`"[^"]*"|\S*[/\d-]\S*`)

// gist returns the start of a message without its names and numbers.
func gist(message string) string {
	words := strings.Fields(particular.ReplaceAllString(message, "…"))
	return strings.Join(words[:min(len(words), 8)], " ")
}

// Complete returns an error if no change was tried, or if a sampled owner could not be rendered.
func (t *Tally) Complete() error {
	for _, o := range t.drawn {
		if o.Detail != "" {
			return fmt.Errorf("%s: %s", o.Owner, o.Detail)
		}
	}
	if len(t.outcomes) == 0 {
		return errors.New("no owner gave a change")
	}
	return nil
}
