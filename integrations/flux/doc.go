// Package flux reads how Flux's Kustomizations and HelmReleases track, revert and ignore, and plans edits of their ignore rules.
package flux
