// Package web serves the review page, OIDC sign-in, and the flow that links a Slack or GitHub account.
package web
