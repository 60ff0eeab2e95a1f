package pullrequest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/text/markdown"
)

// These keep a description within GitHub's 65,536 characters, however much escaping adds.
const (
	maxBody      = 62 << 10
	maxShownDiff = 20 << 10
	maxRationale = 3 << 10
	maxLeftOut   = 4 << 10
	maxListed    = 12 << 10
	maxShownText = 400
)

var (
	// GitHub acts on mentions, closing keywords and [skip ci] in titles and commit messages, and nothing escapes them there.
	notPlain = regexp.MustCompile(`[^A-Za-z0-9._/=~()-]|(?i:\bgh-)`)
	// Some CI services also take [skip_ci] and [ci-skip].
	noBrackets = strings.NewReplacer("[", "(", "]", ")")
)

// Story is what a pull request says about itself, apart from its proof.
type Story struct {
	// Title is one line, in which each word that others chose has been through Plain.
	Title string
	// Summary and Facts, which say on whose authority it is, are Markdown. Notes are plain text.
	Summary      string
	Facts, Notes []string
	// Rationale is the proposer's own text, and LeftOut says what the pull request lacks and why. Both are plain text.
	Rationale string
	LeftOut   []string
	// Trailer ends the commit message.
	Trailer string
}

// Remarks are what vetting a proof adds to the story, in plain text.
type Remarks struct {
	// ConfirmedBy names the people who confirmed the consequences.
	ConfirmedBy string
	// TakesBack is set instead where they only reverse consequences that were confirmed for an earlier pull request.
	TakesBack bool
	// Rehearsal says what came of the dry run.
	Rehearsal string
	// rehearsals do so for several targets, of which accepted passed.
	rehearsals []string
	accepted   int
}

// Note adds what came of the dry run of one of several targets.
func (r *Remarks) Note(target v1.ObjectRef, rehearsal string) {
	if rehearsal != rehearsed {
		r.rehearsals = append(r.rehearsals, fmt.Sprintf("%s: %s", target, rehearsal))
		return
	}
	r.accepted++
	r.Rehearsal = fmt.Sprintf("Changes whose edited target the API server accepted in a dry run: %d.", r.accepted)
}

// CommitMessage returns the message of the pull request's one commit.
func (s Story) CommitMessage() string { return s.Title + "\n\n" + s.Trailer + "\n" }

// Body returns the description of a pull request whose branch is at head.
func (d *Draft) Body(proof forge.Proof, remarks Remarks, head string) string {
	body := d.body(proof, remarks, head, maxShownDiff)
	for room := maxShownDiff / 2; len(body) > maxBody && room > 1<<10; room /= 2 {
		body = d.body(proof, remarks, head, room)
	}
	return body
}

// body has so much room for the consequences and the diff, and for the other users. Consequences are never cut.
func (d *Draft) body(proof forge.Proof, remarks Remarks, head string, room int) string {
	sections := []string{d.Story.Summary}
	if why := d.Story.Rationale; why != "" {
		// On one line, and not at its start, nothing is a quick action.
		sections = append(sections, "### Rationale", "The proposer writes: "+fit(clip.Text(why, maxRationale/2), maxRationale, markdown.Text))
	}
	if len(d.Story.LeftOut) > 0 {
		sections = append(sections, "### Left out", list(d.Story.LeftOut, Text, maxLeftOut))
	}
	if len(d.Story.Notes) > 0 {
		sections = append(sections, List(d.Story.Notes, Text))
	}
	checked := "No other user of the edited files was found."
	if len(proof.Checked) > 0 {
		checked = "These also use the edited files, and render as before:\n\n" + list(proof.Checked, Text, min(room, maxListed))
	}
	if len(remarks.rehearsals) > 0 {
		checked = list(remarks.rehearsals, Text, maxLeftOut) + "\n\n" + checked
	}
	if remarks.Rehearsal != "" {
		checked = Text(remarks.Rehearsal) + "\n\n" + checked
	}
	differs := "Nothing else that %s applies differs."
	if len(proof.Consequences) > 0 {
		block := consequenceBlock(proof.Consequences)
		authority := "as confirmed by " + Code(remarks.ConfirmedBy)
		if remarks.TakesBack {
			authority = "which take back what was confirmed for the change"
		}
		sections = append(sections, "### Consequences", "The edit also brings these, "+authority+":", block)
		differs, room = "What %s applies differs by the change and by the consequences above.", room-len(block)
	}
	chain := append([]string{gitops.Name(d.Owner.Owner)}, d.Owner.Chain()...)
	return strings.Join(append(sections,
		"### Rendered difference",
		fit(proof.RenderedDiff, room, func(diff string) string { return markdown.Fence("diff", diff) }),
		"### Proof",
		fmt.Sprintf("The edit in commit %s was rendered against %s at %s. "+differs+" The proof is repeated when the base moves, and covers nobody else's commits.",
			head, Code(proof.Base), proof.BaseSHA, Text(chain[0])),
		checked,
		"### Authority",
		List(append(slices.Clone(d.Story.Facts), "Applied by: "+Text(strings.Join(chain, " ← "))), AsIs),
	), "\n\n") + "\n"
}

// fit formats as much of a text as stays within the limit, and its first few words in any case.
func fit(text string, limit int, format func(string) string) string {
	for len(format(text)) > limit && len(text) > 100 {
		text = clip.Text(text, len(text)/2)
	}
	return format(text)
}

// List returns a Markdown list of as many items as fit.
func List(items []string, format func(string) string) string { return list(items, format, maxListed) }

func list(items []string, format func(string) string, limit int) string {
	var lines strings.Builder
	for i, item := range items {
		line := "- " + format(item) + "\n"
		if lines.Len()+len(line) > limit {
			return fmt.Sprintf("%s- and %d more", lines.String(), len(items)-i)
		}
		lines.WriteString(line)
	}
	return strings.TrimSuffix(lines.String(), "\n")
}

// AsIs is the format of items that are Markdown already.
func AsIs(item string) string { return item }

// Text returns Markdown that shows the start of any text.
func Text(s string) string { return markdown.Text(clip.Text(s, maxShownText)) }

// Code is Text as a code span.
func Code(s string) string { return markdown.Code(clip.Text(s, maxShownText)) }

// Plain makes a name inert in a title or a commit message.
func Plain(s string) string {
	return notPlain.ReplaceAllString(noBrackets.Replace(s[:min(len(s), 80)]), "_")
}
