// Package slack shows Proposals as cards in Slack, turns clicks on them into requests to the gate,
// and proves Slack accounts through Sign in with Slack.
package slack
