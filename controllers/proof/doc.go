// Package proof plans and proves, while a Proposal waits for approval, the edits of Git that keeping its changes would ask for.
// It pushes nothing, and writes only the Proposal's status.proof.
package proof
