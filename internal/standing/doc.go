// Package standing reads what a patch's or a Proposal's status means. Its facts are computed and never stored, and it verifies no signature.
package standing
