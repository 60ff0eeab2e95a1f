// Package fieldpath says what a field is: a JSON pointer whose list items are named by key or by content.
// Diffs, policies, claims, undo and ignore rules all find fields through it.
package fieldpath
