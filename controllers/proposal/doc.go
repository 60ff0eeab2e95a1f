// Package proposal takes a Proposal from its preview to its outcome, and asks for the approval of
// patches that are written by hand. It is the only writer of a patch's grant.
package proposal
