// Package github stands in for GitHub Enterprise Server on loopback: real Git over HTTP, the REST
// API, webhooks, OAuth and a page for each pull request. It needs git on PATH.
package github
