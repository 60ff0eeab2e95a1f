package fieldpath

import "strings"

// FlagOf returns the flag whose value a list's item is, as --port is for the 80 that follows it, or "".
// Such an item means nothing without its flag, so the two are found together.
func FlagOf(list []any, i int) string {
	if i == 0 {
		return ""
	}
	word, isWord := list[i].(string)
	if flag, _ := list[i-1].(string); isWord && !isFlag(word) && isFlag(flag) && !strings.Contains(flag, "=") {
		return flag
	}
	return ""
}

// isFlag is false for a negative number.
func isFlag(word string) bool {
	return strings.HasPrefix(word, "-") && strings.Trim(word, "-.0123456789") != ""
}
