// Package target reads, dry-runs and writes the objects that patches change.
package target
