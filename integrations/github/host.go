package github

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/countersign/countersign/internal/forge"
)

// DefaultURL is the address of GitHub's own service.
const DefaultURL = "https://github.com"

var repositoryName = regexp.MustCompile(`^[\w-][\w.-]*/\.*[\w-][\w.-]*$`)

// host is one GitHub service. Its URLs have no trailing slash.
type host struct{ web, api url.URL }

// CheckURL reports whether the URL can be that of a GitHub service.
func CheckURL(address string) error {
	_, err := parseHost(address)
	return err
}

// parseHost accepts the address of the pages or of the API.
func parseHost(address string) (host, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil ||
		strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api/v3") != "" {
		// The address is not quoted, because it may hold a password.
		return host{}, errors.New("want GitHub's address with no path or credentials, such as https://github.example.com")
	}
	web := url.URL{Scheme: u.Scheme, Host: forge.Authority(u)}
	if web.Host == "github.com" || web.Host == "api.github.com" || strings.HasSuffix(web.Host, ".ghe.com") {
		web.Host = strings.TrimPrefix(web.Host, "api.")
		return host{web: web, api: url.URL{Scheme: web.Scheme, Host: "api." + web.Host}}, nil
	}
	return host{web: web, api: url.URL{Scheme: web.Scheme, Host: web.Host, Path: "/api/v3"}}, nil
}

// Repository returns owner/name for an https, ssh or scp-style Git URL on the configured host.
// Clone from CloneURL, never from the URL given here, so that the token goes to no other address.
func (c *Client) Repository(repoURL string) (ownerAndName string, ok bool) {
	u, err := forge.ParseGitURL(repoURL)
	if err != nil {
		return "", false
	}
	switch u.Scheme {
	case "https", "http":
		ok = forge.Authority(u) == c.host.web.Host
	case "ssh":
		name := strings.ToLower(u.Hostname())
		ok = name == c.host.web.Hostname() || name == "ssh.github.com" && c.host.web.Host == "github.com"
	}
	ownerAndName = strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
	if !ok || !repositoryName.MatchString(ownerAndName) {
		return "", false
	}
	return ownerAndName, true
}

// CloneURL returns the Git URL of owner/name on the configured host.
func (c *Client) CloneURL(repository string) string {
	return c.host.web.String() + "/" + repository + ".git"
}
