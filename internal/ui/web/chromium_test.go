package web_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/ui/web"
)

const (
	desktopWidth = 1100
	phoneWidth   = 360

	// smallTargets lists the controls that are hard to tap. A row's link has the whole row.
	smallTargets = `[...document.querySelectorAll('a:not(.skip), button, summary, select, textarea, input')].filter(control => {
		const box = (control.matches('.rows li > a, .box > input') ? control.parentElement : control).getBoundingClientRect();
		return control.checkVisibility() && Math.min(box.width, box.height) < 43.5;
	}).map(control => control.outerHTML)`

	hostile = `</textarea></title><script>document.title="ran"</script><img src=x onerror=alert(1)> "'><a href="/elsewhere">Approve</a> {{.}} ` + "\u202Egnp.exe"
)

// tab is a page in headless Chromium: chromium on PATH, or the program that COUNTERSIGN_TEST_CHROMIUM names.
// With COUNTERSIGN_TEST_SCREENSHOTS set to a folder, each page that is inspected is saved there.
type tab struct{ ctx context.Context }

func openChromium(more ...chromedp.ExecAllocatorOption) tab {
	GinkgoHelper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(cmp.Or(os.Getenv("COUNTERSIGN_TEST_CHROMIUM"), "chromium")), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	DeferCleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	DeferCleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	DeferCleanup(cancel)
	Expect(chromedp.Do(ctx, chromedp.EmulateViewport(desktopWidth, 600))).To(Succeed(), "install chromium, or set COUNTERSIGN_TEST_CHROMIUM")
	return tab{ctx}
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	Expect(chromedp.Do(t.ctx, steps...)).To(Succeed())
}

// load takes a step that leads to another page, and waits for that page.
func (t tab) load(step chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	must(chromedp.RunResponse(t.ctx, step))
}

func (t tab) click(selector string) {
	GinkgoHelper()
	t.load(chromedp.Click(chromedp.CSS(selector)))
}

func (t tab) text(selector string) string {
	GinkgoHelper()
	return evaluate[string](t, fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector))
}

// tabTo presses Tab until the control with that text has the focus.
func (t tab) tabTo(text string) {
	GinkgoHelper()
	for range 30 {
		t.do(chromedp.KeyEvent(kb.Tab))
		if t.text(":focus") == text {
			Expect(evaluate[string](t, "getComputedStyle(document.activeElement).outlineStyle")).To(Equal("solid"), "the focus must show")
			return
		}
	}
	Fail("the Tab key never reaches " + text)
}

// inspect checks that the page is styled under its content security policy, has no script but ours, and fits both widths.
func (t tab) inspect(name string) {
	GinkgoHelper()
	Expect(evaluate[string](t, "getComputedStyle(document.querySelector('header')).display")).To(Equal("flex"))
	Expect(evaluate[int](t, "document.querySelectorAll('script:not([src=\"/static/live.js\"]), img, [style], textarea:not(label *), input:not([type=hidden], [aria-hidden], label *)').length")).To(BeZero())
	for _, width := range []int64{phoneWidth, desktopWidth} {
		t.do(chromedp.EmulateViewport(width, 600))
		Expect(evaluate[int64](t, "document.documentElement.scrollWidth")).To(BeNumerically("<=", width), "%s scrolls sideways", name)
		if width == phoneWidth {
			Expect(evaluate[[]string](t, smallTargets)).To(BeEmpty(), "%s has targets under 44 px", name)
		}
		if folder := os.Getenv("COUNTERSIGN_TEST_SCREENSHOTS"); folder != "" {
			image := must(chromedp.Run(t.ctx, chromedp.FullScreenshot(100)))
			Expect(os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, width)), image, 0o600)).To(Succeed())
		}
	}
}

func evaluate[T any](t tab, expression string) T {
	GinkgoHelper()
	return must(chromedp.Run(t.ctx, chromedp.Evaluate[T](expression)))
}

var _ = Describe("In Chromium", Ordered, func() {
	var t tab
	BeforeAll(func() { t = openChromium() })

	It("links an account across three sites, and approves", func(ctx context.Context) {
		p := propose(ctx)
		t.signIn(invite(slack("approver1"), approval(p)))
		t.click("button[value=approver1]")
		t.click("#relay")
		t.inspect("confirm")
		t.click("#confirm button")
		Expect(t.text("#message")).To(HavePrefix("Approved"))
		Expect(t.text("#history")).To(ContainSubstring("approver1"))
		t.inspect("approved")
		t.click("nav a[href='/account']")
		t.inspect("account")
		t.click("main button")
		Expect(t.text("#message")).To(ContainSubstring("unlinked"))
	})

	It("is worked by keyboard alone, from the inbox to a rejection and an undo", func(ctx context.Context) {
		provider.SetGroups("approver1", "sre", "oncall")
		p, patch := propose(ctx), applied(ctx, "shop")
		t.signIn(site)
		Eventually(func() string {
			t.load(chromedp.Navigate(site))
			return t.text("main")
		}).Should(And(ContainSubstring(title), ContainSubstring("Argo CD Application argocd/shop")))
		t.inspect("inbox")
		t.tabTo(title)
		t.load(chromedp.KeyEvent(kb.Enter))
		t.tabTo("Reject")
		t.do(chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent("Not now"))
		t.inspect("proposal")
		t.tabTo("Reject")
		t.load(chromedp.KeyEvent(kb.Enter))
		Expect(latest(ctx, p).Status.Decisions).To(ConsistOf(HaveField("Reason", "Not now")))

		t.load(chromedp.Navigate(patchPageOf(patch)))
		t.tabTo("Undo")
		t.do(chromedp.KeyEvent(kb.Enter))
		t.inspect("patch")
		t.tabTo("Undo")
		t.load(chromedp.KeyEvent(kb.Enter))
		Expect(latest(ctx, patch).GetStatus().RevertOrder).NotTo(BeNil())
	})

	It("shows hostile text as text, within a phone's width", func(ctx context.Context) {
		p := propose(ctx, func(p *v1alpha1.Proposal) {
			p.Spec.Title, p.Spec.Rationale = hostile, hostile+strings.Repeat("W", 300)
			p.Status.Preview[0].Warnings = []string{hostile}
			p.Status.Preview[0].Fields = []v1alpha1.FieldChange{
				{Path: "/data/" + hostile, After: fmt.Sprintf("%q", hostile+strings.Repeat("W", 300)), SideEffect: true},
				{Path: "/data/config", Before: `"workers: 4\nqueue: orders\n"`, After: `"workers: 8\nqueue: orders\n"`},
			}
			p.Status.Notifications = []v1alpha1.Notification{{Channel: v1alpha1.ChannelSlack, Destination: "C1", URL: "javascript:alert(1)"}}
		})
		t.signIn(pageOf(p))
		shown := strings.ReplaceAll(hostile, "\u202E", "‹U+202E›")
		for _, selector := range []string{"h1", "#page blockquote", ".path", ".card .note"} {
			Expect(t.text(selector)).To(ContainSubstring(shown))
		}
		Expect(evaluate[string](t, "document.title")).To(HavePrefix(shown))
		Expect(evaluate[int](t, "document.querySelectorAll('a[href*=elsewhere], a[href^=javascript]').length")).To(BeZero())
		t.inspect("hostile")
	})

	It("shows a pull request's consequences and edit as text, above the button that confirms them", func(ctx context.Context) {
		t.signIn(patchPageOf(awaitingConfirmation(ctx, hostile)))
		Expect(t.text("#consequences li")).To(HavePrefix("</textarea></title><script>"))
		t.tabTo("Confirm and open pull request")
		t.do(chromedp.KeyEvent(kb.Enter))
		t.inspect("consequences")
	})

	It("fits the most crowded states into both widths, with one change and with forty", func() {
		gallery, pages := must(web.Gallery()), must(replicas[0].Handler())
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if page, ok := gallery[r.URL.Path[1:]]; ok {
				fmt.Fprint(w, page)
			} else {
				pages.ServeHTTP(w, r)
			}
		}))
		DeferCleanup(server.Close)
		crowded := regexp.MustCompile("^list|^batch|forty|long|proposal.*several|confirm|held$|rule-in-force")
		for name := range gallery {
			if os.Getenv("COUNTERSIGN_TEST_GALLERY") == "" && !crowded.MatchString(name) {
				continue
			}
			t.load(chromedp.Navigate(server.URL + "/" + name))
			t.inspect(name)
		}
	})

	It("takes no decision from a form on another site", func(ctx context.Context) {
		p := propose(ctx)
		// Another port of the same host is the harder case, as the browser sends the session's cookie along.
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><input name="uid" value="%s"><input name="digest" value="%s">
				<input name="action" value="Apply"><input name="verdict" value="Approve"><button>Go</button></form>`, pageOf(p), p.UID, p.Status.Digest)
		}))
		DeferCleanup(other.Close)
		t.signIn(site)
		t.load(chromedp.Navigate(strings.Replace(other.URL, "127.0.0.1", "localhost", 1)))
		t.click("button")
		Expect(t.text("#message")).To(ContainSubstring("another site"))
		Expect(latest(ctx, p)).To(beUndecided())
	})
})
