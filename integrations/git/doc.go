// Package git clones, edits and pushes repositories on one configured host, in a child process with limits.
package git
