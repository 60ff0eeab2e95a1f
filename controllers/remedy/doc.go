// Package remedy tells whether a GitOps owner will put a patch back, and carries out the pull request
// or ignore rule that approvers choose, from their order to the hand-over or the clean-up.
package remedy
