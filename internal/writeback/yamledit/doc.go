// Package yamledit changes values in YAML and JSON by splicing bytes, so that the rest of a file stays as it was written.
package yamledit
