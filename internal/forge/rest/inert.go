package rest

import (
	"regexp"
	"strings"
)

const zeroWidthSpace = "\u200b"

var (
	// GitLab runs a line such as /merge or /approve as a command of whoever posts it.
	quickAction = regexp.MustCompile(`(?m)^[ \t]*/`)
	// At a merge, these words close the issue that follows them, by its number, key or URL.
	closingWord = regexp.MustCompile(`(?i)\b(clos(e[sd]?|ing)|fix(e[sd]|ing)?|resolv(e[sd]?|ing)|implement(s|ed|ing)?|reopen(s|ed)?):?\s+(issues?\s+)?\S*\d`)
)

// inert returns Markdown that the host stores as it is, and takes no order from. Code is not exempt, as the hosts
// look for commands and closing words in the raw text, or know code blocks only loosely.
func inert(markdown string) string {
	text := strings.TrimSpace(strings.ReplaceAll(markdown, "\r", ""))
	text = quickAction.ReplaceAllStringFunc(text, func(start string) string { return start[:len(start)-1] + zeroWidthSpace + "/" })
	return closingWord.ReplaceAllStringFunc(text, func(word string) string { return word[:1] + zeroWidthSpace + word[1:] })
}
