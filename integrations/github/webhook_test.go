package github_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/controllers/notify"
	"github.com/countersign/countersign/integrations/github"
	standin "github.com/countersign/countersign/test/standins/github"
)

// lead runs the notifier for this world's Proposal, as the leader does.
func (w *world) lead(interval time.Duration) {
	w.channel.PollInterval = interval
	manager := must(ctrl.NewManager(server.Config, ctrl.Options{
		Scheme: server.Scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{&v1alpha1.Proposal{}: {Field: fields.OneTermEqualSelector("metadata.name", w.name)}}},
	}))
	Expect(notify.Setup(manager, w.channel)).To(Succeed())
	running, stop := context.WithCancel(ctx)
	done := make(chan error)
	go func() { done <- manager.Start(running) }()
	DeferCleanup(func() {
		stop()
		Expect(<-done).To(Succeed())
	})
}

func (w *world) notified() *metav1.Condition {
	return meta.FindStatusCondition(w.proposal().Status.Conditions, v1alpha1.ConditionNotified)
}

var _ = Describe("Under the notifier", func() {
	It("polling alone is enough, and Notified tells of an outage", func() {
		w := newWorld(1)
		w.hub.Fail("", http.StatusServiceUnavailable, -1)
		w.lead(100 * time.Millisecond)
		Eventually(w.notified).Should(And(Not(BeNil()), HaveField("Status", metav1.ConditionFalse), HaveField("Message", ContainSubstring("503"))))
		w.hub.Recover()
		Eventually(w.notified).Should(HaveField("Status", metav1.ConditionTrue))
		w.review("approver1", standin.ChangesRequested)
		Eventually(w.pull).Should(HaveField("State", standin.Closed))
		Expect(w.phase()).To(Equal(v1alpha1.PhaseRejected))
	})

	It("a webhook to any replica brings the poll forward, also for a closed pull request", func() {
		w := applied(1)
		w.restart()
		before := len(w.hub.Requests("GET .*/issues/1/comments"))
		w.lead(time.Hour)
		Eventually(func() int { return len(w.hub.Requests("GET .*/issues/1/comments")) }).Should(BeNumerically(">", before))
		replica := httptest.NewServer(&github.Webhook{SecretFile: secret(w.hub.WebhookSecret), Client: only{server.Client, w.name}})
		defer replica.Close()
		w.hub.SetWebhook(replica.URL)
		w.comment("approver1", "/countersign revert")
		Eventually(func() *v1alpha1.Order { return w.patch(0).Status.RevertOrder }).ShouldNot(BeNil())
	})
})

// only lists one Proposal, as those of other specs name the same pull request on their own stand-ins.
type only struct {
	client.Client
	name string
}

func (o only) List(ctx context.Context, list client.ObjectList, _ ...client.ListOption) error {
	return o.Client.List(ctx, list, client.MatchingFields{"metadata.name": o.name})
}

var _ = Describe("The webhook", func() {
	It("refuses what is not signed, and believes nothing that is", func() {
		w := open(1)
		hook := &github.Webhook{SecretFile: secret(w.hub.WebhookSecret), Client: only{server.Client, w.name}}
		deliver := func(contentType, body, signature string) int {
			request, answer := httptest.NewRequest(http.MethodPost, github.WebhookPath, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Content-Type", contentType)
			request.Header.Set("X-Hub-Signature-256", signature)
			hook.ServeHTTP(answer, request)
			return answer.Code
		}
		signed := func(contentType, body string) int { return deliver(contentType, body, w.hub.Signature([]byte(body))) }
		const json = "application/json"
		event := `{"action":"submitted","repository":{"full_name":"Example/Approvals"},"pull_request":{"number":1},"review":{"state":"approved","user":{"login":"approver1"}}}`

		Expect(deliver(json, event, "")).To(Equal(http.StatusUnauthorized))
		Expect(deliver(json, event+" ", w.hub.Signature([]byte(event)))).To(Equal(http.StatusUnauthorized))
		Expect(signed(json, strings.Repeat(" ", 3<<20))).To(Equal(http.StatusRequestEntityTooLarge))
		Expect(signed(json, "{")).To(Equal(http.StatusBadRequest))
		Expect(signed(json, `{"zen":"ping"}`)).To(Equal(http.StatusAccepted))
		Expect(w.proposal().Annotations).To(BeEmpty())

		Expect(signed("application/x-www-form-urlencoded", url.Values{"payload": {event}}.Encode())).To(Equal(http.StatusAccepted))
		hinted := w.proposal()
		Expect(hinted.Annotations).To(HaveKey(v1alpha1.AnnotationGitHubHint))
		Expect(signed(json, event)).To(Equal(http.StatusAccepted))
		Expect(w.proposal().ResourceVersion).To(Equal(hinted.ResourceVersion), "a replay writes nothing")
		w.poll()
		Expect(w.voters()).To(BeEmpty())

		hook.SecretFile = secret("")
		Expect(deliver(json, event, "")).To(Equal(http.StatusInternalServerError))
	})
})
