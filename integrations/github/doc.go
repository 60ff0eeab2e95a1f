// Package github talks to GitHub: it opens the pull requests of remedies, takes decisions from reviews
// and comments, and proves which GitHub account is at a browser.
package github
