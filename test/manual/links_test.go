package manual

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`(?:\]\(|<img src=")([^)"\s]+)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlugs = regexp.MustCompile(`\]\(.*?\)|[^\pL\pN _-]`)
)

func TestEveryLinkResolves(t *testing.T) {
	all := pages(t)
	for name, text := range all {
		for _, target := range links(text) {
			file, anchor, _ := strings.Cut(target, "#")
			destination := name
			if file != "" {
				destination = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repository, destination); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, target)
			} else if anchor != "" && !slices.Contains(anchors(all[destination]), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", name, target)
			}
		}
	}
}

func TestLinksAndAnchorsAreReadAsGitHubDoes(t *testing.T) {
	const page = "# The webhook's `port`\n[a](b.md#c), `[no](link)`, [out](https://example.com)\n<img src=\"d.png\">\n" +
		"```sh\n# No heading [no](link)\n```\n## Undo\n## Undo\n"
	if got, want := links(page), []string{"b.md#c", "d.png"}; !slices.Equal(got, want) {
		t.Errorf("links: got %q, want %q", got, want)
	}
	if got, want := anchors(page), []string{"the-webhooks-port", "undo", "undo-1"}; !slices.Equal(got, want) {
		t.Errorf("anchors: got %q, want %q", got, want)
	}
}

// links returns the targets of a page's relative links and pictures.
func links(page string) []string {
	var targets []string
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(fenced.ReplaceAllString(page, ""), ""), -1) {
		if !strings.Contains(match[1], ":") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

func anchors(page string) []string {
	var slugs []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(strings.ToLower(notInSlugs.ReplaceAllString(match[1], "")), " ", "-")
		if seen[slug]++; seen[slug] > 1 {
			slug = fmt.Sprint(slug, "-", seen[slug]-1)
		}
		slugs = append(slugs, slug)
	}
	return slugs
}
