// Package forges holds one contract for all Git hosts that take pull requests. It runs against the real Gitea, and
// against stand-ins for GitHub and GitLab.
package forges
