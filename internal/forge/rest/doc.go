// Package rest makes a forge.Host of a service's plain API calls. It holds what GitLab and Gitea share: finding before
// opening, closing once, text that stays text, and an HTTP client that keeps the token on its host.
package rest
