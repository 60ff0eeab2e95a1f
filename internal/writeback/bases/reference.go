package bases

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// Base is a folder of a Git repository.
type Base struct {
	// Repository is an http:// or https:// URL without credentials.
	Repository string
	// Dir is the folder, which is "." for the root.
	Dir string
	// Ref is a branch, a tag or a commit. Empty is the default branch.
	Ref string
}

var (
	withScheme = regexp.MustCompile(`(?i)^(https?|ssh)://(?:[^/]*@)?([^/@]+)/(.*)$`)
	scpForm    = regexp.MustCompile(`(?i)^(?:[a-z][a-z0-9-]*@([^/:@]+)|(github\.com))[:/](.*)$`)
	// sshOfGitHub is how Kustomize also takes ssh://git@github.com:org/repo.
	sshOfGitHub = regexp.MustCompile(`(?i)^ssh://((?:[^/]*@)?github\.com:\D)`)
	sshPort     = regexp.MustCompile(`:\d*$`)
	forcedGit   = regexp.MustCompile(`(?i)^git::`)
)

// Parse reads a reference as Kustomize does. The forms for SSH are taken to mean the same repository over HTTPS.
func Parse(reference string) (base Base, ok bool) {
	address, query, _ := strings.Cut(reference, "?")
	if values, err := url.ParseQuery(query); err == nil {
		base.Ref = cmp.Or(values.Get("ref"), values.Get("version"))
	}
	address = sshOfGitHub.ReplaceAllString(forcedGit.ReplaceAllString(address, ""), "$1")
	scheme, host, rest := "https", "", ""
	if parts := withScheme.FindStringSubmatch(address); parts != nil {
		if host, rest = parts[2], parts[3]; strings.EqualFold(parts[1], "ssh") {
			host = sshPort.ReplaceAllString(host, "")
		} else if !strings.EqualFold(host, "github.com") {
			scheme = strings.ToLower(parts[1])
		}
	} else if parts := scpForm.FindStringSubmatch(address); parts != nil {
		host, rest = parts[1]+parts[2], strings.TrimPrefix(parts[3], "/")
	}
	repository, dir := split(rest)
	base.Repository, base.Dir = scheme+"://"+strings.ToLower(host)+"/"+repository, path.Join(".", dir)
	return base, repository != "" && !strings.HasPrefix(base.Dir+"/", "../")
}

// split finds where a repository's name ends: at a mark, or else after two segments.
func split(text string) (repository, dir string) {
	if project, rest, found := strings.Cut(text, "_git/"); found {
		name, dir, _ := strings.Cut(rest, "/")
		return project + "_git/" + name, dir
	}
	if repository, dir, found := strings.Cut(text, "//"); found {
		return repository, dir
	}
	if repository, dir, found := strings.Cut(text, ".git"); found {
		return repository + ".git", dir
	}
	owner, rest, found := strings.Cut(text, "/")
	if !found {
		return "", ""
	}
	name, dir, _ := strings.Cut(rest, "/")
	return owner + "/" + name, dir
}

// FileURL returns the address of a reference that Kustomize would download as a file, or nil.
func FileURL(reference string) *url.URL {
	location, err := url.Parse(reference)
	if err != nil || location.Scheme != "http" && location.Scheme != "https" {
		return nil
	}
	return location
}

var (
	userInfo = regexp.MustCompile(`(^|//)[^/]*@`)
	query    = regexp.MustCompile(`(?s)[?#].*`)
)

// Shown returns a reference without the parts that may hold a secret.
func Shown(reference string) string {
	return userInfo.ReplaceAllString(query.ReplaceAllString(reference, ""), "$1")
}
