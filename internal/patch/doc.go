// Package patch works out what a patch spec does to an object, without an API server: merges, selectors, claims and undo.
package patch
