// Package expression compiles and evaluates untrusted CEL within fixed bounds on time and memory.
//
// Three checks follow each other. The parsed tree's shape bounds the type checker, which cannot be interrupted.
// The library's estimate refuses what is hopeless whatever the input. An evaluation then pays for each step,
// and pays for a call before it is made. Cost is counted, not timed, so a busy server gives the same verdict as an idle one.
package expression
