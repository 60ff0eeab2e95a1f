// Package forge says what pull requests need of Git and of a Git host, holds the plain values that pass to and from
// them, and chooses the host by a repository's URL.
package forge
