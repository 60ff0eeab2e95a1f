package hosts

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// Login is a name and a password or token.
type Login struct{ Username, Password string }

// Logins holds a login for each host that has one.
type Logins map[string]Login

// For returns the login that may be sent to a URL.
func (l Logins) For(to *url.URL) (Login, bool) {
	login, found := l[hostKey(to.Host)]
	if !found || !private(to) {
		return Login{}, false
	}
	return login, true
}

// hostKey gives the spellings of one host a single name.
func hostKey(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "docker.io" || host == "index.docker.io" { // What docker login writes is not where the registry is.
		return "registry-1.docker.io"
	}
	return host
}

// ReadLogins reads a file in the format of Docker's config.json. An empty name gives no logins.
func ReadLogins(file string) (Logins, error) {
	if file == "" {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--chart-credentials-file: %w", err)
	}
	var config struct {
		Auths map[string]struct {
			Login
			Auth []byte
		}
	}
	// The decoder's own error would quote from the file.
	if json.Unmarshal(text, &config) != nil || config.Auths == nil {
		return nil, fmt.Errorf(`--chart-credentials-file: %s is not of the form {"auths": {"HOST": {"username": "…", "password": "…"}}}`, file)
	}
	logins := Logins{}
	for name, entry := range config.Auths {
		if !strings.Contains(name, "://") {
			name = "https://" + name
		}
		address, err := url.Parse(name)
		if err != nil || address.Host == "" || strings.Contains(address.Host, "*") {
			return nil, fmt.Errorf("--chart-credentials-file: each key of auths in %s must name one host, without a wildcard", file)
		}
		host := hostKey(address.Host)
		if len(entry.Auth) > 0 {
			entry.Username, entry.Password, _ = strings.Cut(string(entry.Auth), ":")
		}
		if entry.Password == "" { // A credential helper holds it, and no program is run.
			continue
		}
		if other, taken := logins[host]; taken && other != entry.Login {
			return nil, fmt.Errorf("--chart-credentials-file: %s has two logins for %s, and a host can have one", file, host)
		}
		logins[host] = entry.Login
	}
	return logins, nil
}
