package gitops

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

// CleanURL returns a repository's URL without credentials. An SSH user name, which is no secret, stays.
func CleanURL(raw string) string {
	raw, _, _ = strings.Cut(strings.TrimSpace(raw), "?")
	scheme, rest, hasScheme := strings.Cut(raw, "://")
	if !hasScheme {
		scheme, rest = "", raw
	}
	// A password may hold an unescaped slash, which URL parsers reject, so the last @ counts.
	at := strings.LastIndex(rest, "@")
	if at < 0 {
		return raw
	}
	if first, _, nested := strings.Cut(rest[:at], "/"); nested && hostAndPort.MatchString(first) {
		return raw // The @ is in the path.
	}
	user, _, _ := strings.Cut(rest[:at], ":")
	switch scheme {
	case "":
		return user + rest[at:]
	case "ssh":
		return "ssh://" + user + rest[at:]
	}
	return scheme + "://" + rest[at+1:]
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
