package github_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/integrations/github"
	standin "github.com/countersign/countersign/test/standins/github"
)

var _ = Describe("The App's manifest", func() {
	It("asks for the permissions that a pull request's life takes, and for no other", func() {
		var manifest struct {
			Hook        struct{ URL string } `json:"hook_attributes"`
			Permissions map[string]string    `json:"default_permissions"`
		}
		Expect(json.Unmarshal(must(os.ReadFile("../../config/github/manifest.json")), &manifest)).To(Succeed())
		Expect(manifest.Hook.URL).To(HaveSuffix(github.WebhookPath))

		w := open(1)
		w.review("approver1", standin.ChangesRequested)
		w.poll()
		// The comments of a pull request are under /issues, but fall under its permission.
		permissions := map[string]string{"": "metadata", "git": "contents", "pulls": "pull_requests", "issues": "pull_requests", "statuses": "statuses"}
		area, used := regexp.MustCompile(repo+`/?(\w*)`), map[string]string{}
		for _, request := range w.hub.Requests("") {
			permission := permissions[area.FindStringSubmatch(request.Line)[1]]
			if !strings.HasPrefix(request.Line, "GET ") {
				used[permission] = "write"
			} else if used[permission] == "" {
				used[permission] = "read"
			}
		}
		Expect(used).To(Equal(manifest.Permissions))
	})
})
