// Package interop tests Countersign against Argo CD, Flux and Dex themselves. The tests have the
// build tag interop, and need programs that the user supplies: see docs/interop.md.
package interop
