package setup

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/config"
)

// manifestHost stands for the host in the apps' manifests.
const manifestHost = "countersign.example.com"

// appManifest returns a manifest as JSON. A host is a DNS name and a port, so it needs no escaping there.
func appManifest(name, host string) ([]byte, error) {
	content, err := config.Apps.ReadFile(name)
	if err != nil {
		return nil, err
	}
	content, err = yaml.YAMLToJSON(content)
	return bytes.ReplaceAll(content, []byte(manifestHost), []byte(host)), err
}

// slackLink carries the whole manifest: see "Configuring apps with app manifests" in Slack's documentation.
func slackLink(host string, socket bool) (string, error) {
	name := "slack/manifest.yaml"
	if socket {
		name = "slack/manifest-socket-mode.yaml"
	}
	manifest, err := appManifest(name, host)
	return "https://api.slack.com/apps?new_app=1&" + encode(url.Values{"manifest_json": {string(manifest)}}), err
}

// githubLink fills in GitHub's form for a new App. GitHub takes a manifest itself only in a POST, and then hands the
// credentials to a server. A link takes parameters with names of their own: see "Registering a GitHub App using URL parameters".
func githubLink(host, github, organization string) (string, error) {
	content, err := appManifest("github/manifest.json", host)
	if err != nil {
		return "", err
	}
	var manifest struct {
		Name, Description, URL string
		Public                 bool
		CallbackURLs           []string `json:"callback_urls"`
		OAuthOnInstall         bool     `json:"request_oauth_on_install"`
		Hook                   struct {
			Active bool
			URL    string
		} `json:"hook_attributes"`
		Events      []string          `json:"default_events"`
		Permissions map[string]string `json:"default_permissions"`
	}
	if err := json.Unmarshal(content, &manifest); err != nil {
		return "", err
	}
	query := url.Values{
		"name": {manifest.Name}, "description": {manifest.Description}, "url": {manifest.URL}, "public": {strconv.FormatBool(manifest.Public)},
		"callback_urls[]": manifest.CallbackURLs, "request_oauth_on_install": {strconv.FormatBool(manifest.OAuthOnInstall)},
		"webhook_active": {strconv.FormatBool(manifest.Hook.Active)}, "webhook_url": {manifest.Hook.URL}, "events[]": manifest.Events,
	}
	for permission, level := range manifest.Permissions {
		query.Set(permission, level)
	}
	return github + "/organizations/" + url.PathEscape(organization) + "/settings/apps/new?" + encode(query), nil
}

// encode writes a space as %20, since a page's script may not take + for one.
func encode(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }
