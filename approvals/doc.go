// Package approvals is the one gate: it matches policies, counts decisions and signs grants.
// Slack, GitHub and the review page only establish who decided what, and then call Gate.Decide.
package approvals
