// Package clip shortens text for places with little room.
package clip

import "strings"

// Text keeps at most limit bytes of a text, and says so if there were more.
func Text(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "… (cut short)"
}

// Commit abbreviates a commit id.
func Commit(id string) string { return id[:min(len(id), 12)] }
