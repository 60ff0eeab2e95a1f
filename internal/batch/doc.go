// Package batch splits an independent Proposal into parts, a Proposal for each change, and sums up where those stand.
// A part is decided and made like any other Proposal, so nothing else knows how to decide a change alone.
package batch
