package gitops

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

// CleanURL returns a repository's URL without credentials. An SSH user name, which is no secret, stays.
func CleanURL(raw string) string {
	scheme, rest, hasScheme := strings.Cut(strings.TrimSpace(raw), "://")
	if scheme += "://"; !hasScheme {
		scheme, rest = "", strings.TrimSpace(raw)
	}
	// A password may hold characters that URL parsers reject, so parts are dropped until a host comes first.
	var user string
	for {
		credentials, after, found := strings.Cut(rest, "@")
		if first, _, nested := strings.Cut(credentials, "/"); !found || (nested && hostAndPort.MatchString(first)) {
			break
		}
		if name, _, _ := strings.Cut(credentials, ":"); user == "" && (scheme == "" || scheme == "ssh://") {
			user = name + "@"
		}
		rest = after
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + user + rest
}

var hostAndPort = regexp.MustCompile(`^([^:@]+\.[^:@]+|localhost)(:\d+)?$`)

// SameRepository reports whether two URLs name one repository, by whichever protocol.
func SameRepository(a, b string) bool {
	return a != "" && repositoryID(a) == repositoryID(b)
}

func repositoryID(raw string) string {
	raw = strings.ToLower(CleanURL(raw))
	if !strings.Contains(raw, "://") {
		raw = "ssh://" + strings.Replace(raw, ":", "/", 1)
	}
	parsed, err := url.Parse(raw)
	if err != nil {
		return raw
	}
	return parsed.Hostname() + strings.TrimSuffix(path.Clean("/"+parsed.Path), ".git")
}

// IsCommit reports whether a revision is a whole commit id.
func IsCommit(revision string) bool { return commitID.MatchString(revision) }

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// SurelyPinned reports whether a revision is no branch: it is a commit id, a tag by its full name, a version, or a range of versions.
func SurelyPinned(revision string) bool { return pin.MatchString(revision) }

var pin = regexp.MustCompile(`^[0-9a-f]{7,64}$|^refs/tags/|^v?\d+\.\d+\.\d+([-+].*)?$|[*^~ ]|^[<>=]`)

// Pinned returns the refusal for a source that follows no branch.
func Pinned(revision string) string {
	return "The source is pinned to " + revision + ", which a merge would not move. Change Git and move the pin by hand."
}

// NotGit returns the refusal for a source of another type.
func NotGit(what string) string {
	return "The source is " + what + ", not a Git repository. Make the change where it is built from."
}

// BlockedByConfigSync reports whether a write or dry run was denied by Config Sync's webhook, so that Git must change first.
func BlockedByConfigSync(err error) bool {
	return err != nil && strings.Contains(err.Error(), `admission-webhook.configsync.gke.io" denied the request`)
}
