package soak

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
)

const monitoring = "../../config/chart/monitoring/"

var (
	// Only metrics' names have an underscore in these queries, but for functions and Grafana's variables.
	metricName = regexp.MustCompile(`\b([a-z]+(?:_[a-z]+)+)\b(?:\{([^}]*)\}|[^(]|$)`)
	grouping   = regexp.MustCompile(`by \(([^)]*)\)`)
	matcher    = regexp.MustCompile(`(\w+)!?[=~]`)
)

func queries() (all []string) {
	type query struct{ Expr string }
	var alerts struct{ Groups []struct{ Rules []query } }
	var dashboard struct{ Panels []struct{ Targets []query } }
	Expect(yaml.Unmarshal(must(os.ReadFile(monitoring+"alerts.yaml")), &alerts)).To(Succeed())
	Expect(json.Unmarshal(must(os.ReadFile(monitoring+"dashboard.json")), &dashboard)).To(Succeed())
	found := alerts.Groups[0].Rules
	for _, panel := range dashboard.Panels {
		found = append(found, panel.Targets...)
	}
	for _, q := range found {
		// Only a hub serves this one, and test/fleet holds its alert to it.
		if !strings.Contains(q.Expr, sandbox.MemberUp) {
			all = append(all, q.Expr)
		}
	}
	return all
}

var _ = Describe("The metrics", func() {
	It("have every name and label that the alerts and the dashboard use", func() {
		Eventually(func(g Gomega) {
			served, err := scrape(leader())
			g.Expect(err).NotTo(HaveOccurred())
			for _, query := range queries() {
				uses := metricName.FindAllStringSubmatch(query, -1)
				g.Expect(uses).NotTo(BeEmpty(), query)
				for _, use := range uses {
					family := served[strings.TrimSuffix(use[1], "_bucket")]
					g.Expect(family).NotTo(BeNil(), "%s is not served", use[1])
					labels := []string{"job", "le"} // Prometheus adds one, and the parser takes the other away.
					for _, label := range family.Metric[0].Label {
						labels = append(labels, label.GetName())
					}
					for _, match := range matcher.FindAllStringSubmatch(use[2], -1) {
						g.Expect(labels).To(ContainElement(match[1]), query)
					}
					for _, group := range grouping.FindAllStringSubmatch(query, -1) {
						g.Expect(labels).To(ContainElements(strings.Split(group[1], ", ")), query)
					}
				}
			}
		}).WithTimeout(time.Minute).Should(Succeed())
	})

	It("are all in the manual", func() {
		manual := string(must(os.ReadFile("../../docs/operations.md")))
		for name := range must(scrape(leader())) {
			if strings.HasPrefix(name, "countersign_") {
				Expect(strings.Contains(manual, "`"+name+"`")).To(BeTrue(), "docs/operations.md lacks %s", name)
			}
		}
	})

	It("follow a Proposal, its drift and its repair on every replica", func() {
		sum := func(name string, labels ...string) func() (float64, error) {
			return func() (float64, error) {
				metrics, err := scrape(leader())
				return metrics.Sum(name, labels...), err
			}
		}
		d := home.newDial("one-measured")
		d.propose()
		d.await(v1alpha1.PhaseAwaitingApproval)
		for _, r := range home.Replicas {
			Eventually(func(g Gomega) {
				metrics, err := scrape(r)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(metrics.Sum("countersign_proposals_waiting")).To(BeNumerically(">=", 1))
				g.Expect(metrics.Sum("countersign_oldest_waiting_proposal_seconds")).To(BeNumerically(">", 0))
				g.Expect(metrics.Sum("countersign_patches", "Applied")).To(BeNumerically(">=", 2))
			}).Should(Succeed())
		}
		d.decide("approver1", "approve")
		d.await(v1alpha1.PhaseApplied)
		d.turn()
		Eventually(sum("countersign_proposals_finished_total", "Applied")).Should(BeNumerically(">=", 1))
		Eventually(sum("countersign_drift_total")).Should(BeNumerically(">=", 1))
		Eventually(sum("countersign_repairs_total")).Should(BeNumerically(">=", 1))
		Eventually(sum("countersign_outside_requests_total", "slack", "ok")).Should(BeNumerically(">=", 1))
	})
})
