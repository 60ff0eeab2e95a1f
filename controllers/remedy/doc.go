// Package remedy tells whether a GitOps owner will put a patch back, and carries out the pull request
// or ignore rule that approvers choose, from their order to the hand-over or the clean-up.
//
// The assessor does the first. For the second, a pass runs orders, reverts, rules, sources, handover and cleanup in turn. Each of them
// reads, asks a pure function in a decide_ file for a plan, and has the journal record and store that.
//
// The patches of one Proposal share a pull request for each owner. A third controller moves those on, as a batch.
package remedy
