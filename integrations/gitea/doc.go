// Package gitea opens and follows pull requests on Gitea, and on Forgejo, which has the same API.
package gitea
