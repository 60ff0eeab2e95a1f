// Package links ties Slack and GitHub accounts, and browser sessions, to the OIDC identity that the gate authorises.
package links
