// Package approvals is the one gate: it matches policies, counts decisions and signs grants.
// Slack, GitHub, the review page and, in a member of a fleet, Envelopes and Inquiries only establish who decided
// what, and then call Gate.Decide.
package approvals
