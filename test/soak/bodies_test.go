package soak

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

const (
	form     = "application/x-www-form-urlencoded"
	jsonType = "application/json"
	// sent is past every limit, and a sliver of the length that the request declares.
	sent, declared = 12 << 20, 1 << 40
)

var (
	pagePaths = []string{
		"/slack/interactions", "/github/webhook", "/proposals/agents/any", "/patches/any", "/patches/agents/any",
		"/account", "/auth/sign-out", "/link/confirm", "/auth/slack/callback", "/auth/github/callback", "/nowhere",
	}
	webhookPaths = []string{"/stamp", "/validate", "/witness"}
)

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

func dialPages() net.Conn { return must(net.Dial("tcp", home.Replicas[0].Pages)) }

func dialWebhook() net.Conn {
	secret, roots := &corev1.Secret{}, x509.NewCertPool()
	Expect(home.admin.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: "countersign-webhook"}, secret)).To(Succeed())
	Expect(roots.AppendCertsFromPEM(secret.Data["ca.crt"])).To(BeTrue())
	return must(tls.Dial("tcp", home.Replicas[0].Webhook, &tls.Config{RootCAs: roots, ServerName: "localhost"}))
}

// post reads the answer while it is still sending, which net/http's client does not promise.
// It returns the status and the body.
func post(conn net.Conn, path, contentType string, length int64, body string, headers ...string) string {
	GinkgoHelper()
	defer conn.Close()
	// This is shorter than the server's own timeout, so a server that waits for the rest fails.
	Expect(conn.SetDeadline(time.Now().Add(25 * time.Second))).To(Succeed())
	headers = append(headers, "Host: "+strings.TrimPrefix(home.URL, "http://"), "Content-Type: "+contentType, fmt.Sprint("Content-Length: ", length))
	go func() {
		_, _ = io.WriteString(conn, "POST "+path+" HTTP/1.1\r\n"+strings.Join(headers, "\r\n")+"\r\n\r\n"+body) // A refusal cuts it short.
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	Expect(err).NotTo(HaveOccurred(), path)
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

var _ = Describe("A bad body", func() {
	It("is refused before its end on every endpoint if it is too large", func() {
		body := strings.Repeat("a", sent)
		for _, path := range pagePaths {
			Expect(post(dialPages(), path, form, declared, body)).To(HavePrefix("413"), path)
		}
		for _, path := range webhookPaths {
			Expect(post(dialWebhook(), path, jsonType, declared, body)).To(And(ContainSubstring(`"allowed":false`), ContainSubstring("413")), path)
		}
		Expect(post(dialPages(), "/", form, 0, "", "Cookie: "+body)).To(HavePrefix("431"))
	})

	It("is refused on every endpoint if it is nested deeply, even with a true signature", func() {
		deep := nested(50_000)
		for _, path := range pagePaths {
			// The pages parse no JSON. They refuse a form of this size, whatever is in it.
			Expect(post(dialPages(), path, form, int64(len(deep)), deep)).To(MatchRegexp("^4(01|13)"), path)
		}
		for _, path := range webhookPaths {
			Expect(post(dialWebhook(), path, jsonType, int64(len(deep)), deep)).To(ContainSubstring(`"allowed":false`), path)
		}
		Expect(post(dialPages(), "/github/webhook", jsonType, int64(len(deep)), deep, "X-Hub-Signature-256: "+home.GitHub.Signature([]byte(deep)))).To(HavePrefix("400"))

		body, now := url.Values{"payload": {deep}}.Encode(), strconv.FormatInt(time.Now().Unix(), 10)
		mac := hmac.New(sha256.New, []byte(slack.SigningSecret))
		fmt.Fprintf(mac, "v0:%s:%s", now, body)
		Expect(post(dialPages(), "/slack/interactions", form, int64(len(body)), body,
			"X-Slack-Request-Timestamp: "+now, fmt.Sprintf("X-Slack-Signature: v0=%x", mac.Sum(nil)))).To(HavePrefix("400"))
	})

	It("is refused by name in a Proposal or a patch that the API server would store", func() {
		deep := &runtime.RawExtension{Raw: []byte(`{"apiVersion":"example.com/v1","kind":"Dial","metadata":{"name":"one-deep"},"spec":` + nested(2000) + `}`)}
		asPatch, asObject := dial{home, "one-deep"}.draft(), dial{home, "one-deep"}.draft()
		asPatch.Spec.Patches[0].Patch = &runtime.RawExtension{Raw: []byte(`{"spec":` + nested(2000) + `}`)}
		asObject.Spec.Patches, asObject.Spec.Objects = nil, []runtime.RawExtension{*deep}
		byHand := &v1alpha1.ClusterObjectPatch{ObjectMeta: metav1.ObjectMeta{Name: "deep"}, Spec: asPatch.Spec.Patches[0].PatchSpec}
		for _, object := range []client.Object{asPatch, asObject, byHand} {
			Expect(home.admin.Create(ctx, object)).To(MatchError(MatchRegexp(`nested 200\d levels deep, and the limit is 100`)))
		}
	})
})
