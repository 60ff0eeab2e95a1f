package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/secretfile"
)

var (
	scpForm = regexp.MustCompile(`^(?:[^@/:]+@)?([^@/:]+):(.*)$`)
	// plainPath has no segment that could lead elsewhere, and nothing that needs escaping.
	plainPath = regexp.MustCompile(`^(/\.*[\w~][\w.~+-]*)+$`)
)

// Site is a host that speaks Git over HTTP. By itself it is only read. Its repositories are named by their URLs.
type Site struct {
	// URL has no trailing slash. It has a path if the host is served below one.
	URL url.URL
	// Aliases are other host names, in lower case, under which owners know it.
	Aliases []string
	// Logins is a file in the format of git-credential-store, or empty.
	Logins secretfile.File
}

// ParseSite returns the site at an address.
func ParseSite(address string) (Site, error) {
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || !isWeb(u) || u.User != nil || u.RawQuery != "" || u.Fragment != "" || u.Path != "" && !plainPath.MatchString(u.Path) {
		// The address is not quoted, because it may hold a password.
		return Site{}, errors.New("want an address such as https://git.example.com, without credentials or a query")
	}
	return Site{URL: url.URL{Scheme: u.Scheme, Host: Authority(u), Path: u.Path}}, nil
}

func isWeb(u *url.URL) bool { return (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != "" }

// Authority returns a URL's host in lower case, with the port unless that is the scheme's default.
func Authority(u *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"https": ":443", "http": ":80"}[u.Scheme])
}

// ParseGitURL reads a repository's URL, in which user@host:path stands for ssh://host/path.
func ParseGitURL(repoURL string) (*url.URL, error) {
	if repoURL = strings.TrimSpace(repoURL); !strings.Contains(repoURL, "://") {
		repoURL = scpForm.ReplaceAllString(repoURL, "ssh://$1/$2")
	}
	return url.Parse(repoURL)
}

// Repository takes only the path from an HTTP or SSH URL, so no owner can send a clone or a login to another address.
func (s Site) Repository(repoURL string) (string, bool) {
	u, err := ParseGitURL(repoURL)
	if err != nil {
		return "", false
	}
	name, path := strings.ToLower(u.Hostname()), "/"+strings.Trim(u.Path, "/")
	ours := slices.Contains(s.Aliases, name)
	switch {
	case u.Scheme == "ssh":
		ours = ours || name == s.URL.Hostname()
	case !isWeb(u):
		return "", false
	case strings.HasPrefix(path, s.URL.Path+"/"):
		ours, path = ours || Authority(u) == s.URL.Host, strings.TrimPrefix(path, s.URL.Path)
	}
	if !ours || !plainPath.MatchString(path) {
		return "", false
	}
	return s.URL.String() + path, true
}

// Holds reports whether a repository's name is on the site.
func (s Site) Holds(repository string) bool {
	path, below := strings.CutPrefix(repository, s.URL.String())
	return below && plainPath.MatchString(path)
}

// Access returns a repository's address with the site's login.
func (s Site) Access(_ context.Context, repository string) (Access, error) {
	username, password, err := s.Login()
	if err != nil {
		return Access{}, err
	}
	return Access{URL: repository, Username: username, Password: password}, nil
}

// Login returns the line of Logins that has the site's scheme, host and port, or nothing. It reads the file anew.
func (s Site) Login() (username, password string, err error) {
	if s.Logins == "" {
		return "", "", nil
	}
	text, err := s.Logins.Read()
	if err != nil {
		return "", "", err
	}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		// The parser's own error would quote the line.
		u, err := url.Parse(line)
		if err != nil || !isWeb(u) || strings.Trim(u.Path, "/") != "" {
			return "", "", s.badLine(i)
		}
		secret, _ := u.User.Password()
		switch {
		case secret == "" || u.User.Username() == "":
			return "", "", s.badLine(i)
		case u.Scheme != s.URL.Scheme || Authority(u) != s.URL.Host:
		case password != "":
			return "", "", fmt.Errorf("%s has two logins for %s, and a host can have one", s.Logins, s.URL.Host)
		default:
			username, password = u.User.Username(), secret
		}
	}
	return username, password, nil
}

func (s Site) badLine(index int) error {
	return fmt.Errorf("line %d of %s is not of the form https://USER:TOKEN@HOST", index+1, s.Logins)
}
