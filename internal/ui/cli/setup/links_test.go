package setup

import (
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

// shipped returns a manifest as someone would fill it in by hand.
func shipped(name string) []byte {
	return must(yaml.YAMLToJSON([]byte(strings.ReplaceAll(string(must(os.ReadFile("../../../../config/"+name))), "countersign.example.com", "approve.example.org:8443"))))
}

// linked returns the query of the line that is a link to the page.
func linked(t *testing.T, page string, layers ...flags) url.Values {
	out := succeed(t, append([]flags{least, {"host": "approve.example.org:8443"}}, layers...)...).out
	link := regexp.MustCompile(`(?m)^  ` + regexp.QuoteMeta(page) + `\?([\w%&=.~-]+)$`).FindStringSubmatch(out)
	NewWithT(t).Expect(link).NotTo(BeNil(), out)
	return must(url.ParseQuery(link[1]))
}

func TestTheSlackLinkHoldsTheManifest(t *testing.T) {
	for name, mode := range map[string]flags{"slack/manifest.yaml": nil, "slack/manifest-socket-mode.yaml": socketFlags} {
		g, query := NewWithT(t), linked(t, "https://api.slack.com/apps", slackFlags, mode)
		g.Expect(query).To(And(HaveLen(2), HaveKeyWithValue("new_app", []string{"1"})))
		g.Expect(query.Get("manifest_json")).To(And(MatchJSON(shipped(name)), ContainSubstring("https://approve.example.org:8443/")))
	}
}

// A field that the manifest gains fails this test until the link carries it.
func TestTheGitHubLinkHoldsTheManifest(t *testing.T) {
	for site, given := range map[string]string{"https://github.com": "", "https://git.example.org": "https://git.example.org/"} {
		query := linked(t, site+"/organizations/acme/settings/apps/new", githubFlags(), flags{"github-url": given})
		take := func(name string) []string {
			defer query.Del(name)
			return query[name]
		}
		truth := map[string]any{"true": true, "false": false}
		manifest := map[string]any{
			"name": take("name")[0], "description": take("description")[0], "url": take("url")[0], "public": truth[take("public")[0]],
			"callback_urls": take("callback_urls[]"), "request_oauth_on_install": truth[take("request_oauth_on_install")[0]], "default_events": take("events[]"),
			"hook_attributes": map[string]any{"active": truth[take("webhook_active")[0]], "url": take("webhook_url")[0]},
		}
		permissions := map[string]string{}
		for name := range query {
			permissions[name] = query.Get(name)
		}
		manifest["default_permissions"] = permissions
		NewWithT(t).Expect(yaml.Marshal(manifest)).To(MatchYAML(shipped("github/manifest.json")))
	}
}
