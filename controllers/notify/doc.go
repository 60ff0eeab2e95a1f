// Package notify keeps each Proposal's cards and pull requests in step with it, one reconciler a
// channel, and reports their delivery in the Notified condition.
package notify
