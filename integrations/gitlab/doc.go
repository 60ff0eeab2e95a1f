// Package gitlab opens and follows merge requests on GitLab.
package gitlab
