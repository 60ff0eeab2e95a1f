// Package markdown puts untrusted text into GitHub Markdown so that it stays text: it cannot format,
// link, mention anyone, close an issue or hide a part of itself.
package markdown
