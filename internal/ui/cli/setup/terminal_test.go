package setup

import (
	"context"
	"io"
	"regexp"
	"testing"
	"time"

	"github.com/creack/pty"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/term"

	"github.com/countersign/countersign/internal/ui/cli"
)

// session is the command at a terminal.
type session struct {
	Gomega
	keyboard io.Writer
	screen   *gbytes.Buffer
	code     chan int
}

func start(ctx context.Context, t *testing.T, dir string, args ...string) *session {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	outer, inner, err := pty.Open()
	g.Expect(err).NotTo(HaveOccurred())
	before := must(term.GetState(int(inner.Fd())))
	t.Cleanup(func() {
		g.Expect(term.GetState(int(inner.Fd()))).To(Equal(before), "the terminal is as it was")
		outer.Close()
		inner.Close()
	})
	s := &session{g, outer, gbytes.BufferReader(outer), make(chan int, 1)}
	cmd := Command()
	cmd.SetArgs(append(args, "--dir="+dir))
	cmd.SetIn(inner)
	cmd.SetOut(inner)
	cmd.SetErr(inner)
	go func() { s.code <- cli.Run(ctx, cmd) }()
	return s
}

func (s *session) see(text string) { s.Eventually(s.screen).Should(gbytes.Say(regexp.QuoteMeta(text))) }

// reply takes prompts and keys in turn.
func (s *session) reply(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		s.see(pairs[i])
		must(io.WriteString(s.keyboard, pairs[i+1]))
	}
}

func TestAnswersGiveTheSameFilesAsFlags(t *testing.T) {
	dir := t.TempDir()
	s := start(t.Context(), t, dir, "--chart", chartDir, "--cluster-name", "not good", "--oidc-client-id", "0123")
	s.reply("Host name of the review page: ", "\r", "Try again: an answer is needed.", "",
		"Host name of the review page: ", "example.org/path\r", "Try again: leave out the path", "",
		"Host name of the review page: ", "approve.example.orx\x7fg\r",
		"--cluster-name: use at most 63", "", "will see it: ", "staging\r",
		"REPOSITORY:TAG: ", least["image"]+"\r", "default): ", "nginx\r", "has one): ", "\r",
		"generic): ", "google\r", "https://approve.example.org/auth/callback", "",
		"Issuer URL [https://accounts.google.com]: ", "\r", "secret (not shown): ", "hush-oidc\r",
		"user:NAME: ", "group:sre\r", "Try again: nobody has groups", "", "user:NAME: ", "user:a@example.org\r",
		"[none]: ", "slack-socket\r", "https://api.slack.com/apps?", "",
		"Slack client id: ", "10.20\r", "secret (not shown): ", "hush-slack\r", "bot token (not shown): ", "xoxb-hush\r",
		"Slack channel: ", "C0123456\r", "app-level token (not shown): ", "xapp-hush\r")
	s.see("/proposals/countersign-tutorial/first-change")
	s.Eventually(s.code).Should(Receive(BeZero()))
	s.Expect(string(s.screen.Contents())).NotTo(ContainSubstring("hush"))
	s.Expect(contents(dir)).To(Equal(succeed(t, least, slackFlags, socketFlags,
		flags{"provider": "google", "oidc-issuer-url": "", "approver": "user:a@example.org", "ingress-class": "nginx"}).files))
}

func TestAPersonIsAskedBeforeFilesAreReplaced(t *testing.T) {
	dir := t.TempDir()
	before := run(t, dir, arguments(t, least)...).files
	args := arguments(t, least, flags{"cluster-name": "other", "host": "http://localhost:8080", "channels": "none"})
	s := start(t.Context(), t, dir, args...)
	s.reply("[no]: ", "\r")
	s.Eventually(s.code).Should(Receive(Equal(cli.ExitUsage)))
	s.Expect(contents(dir)).To(Equal(before))

	s = start(t.Context(), t, dir, args...)
	s.reply("[no]: ", "yes\r")
	s.Eventually(s.code).Should(Receive(BeZero()))
	s.Expect(contents(dir)["values.yaml"]).To(ContainSubstring(`cluster-name: "other"`))
}

func TestStoppingWritesNothing(t *testing.T) {
	for _, key := range []string{"\x03", "\x04", ""} {
		ctx, signal := context.WithCancel(t.Context())
		dir := t.TempDir()
		s := start(ctx, t, dir, arguments(t, least, flags{"host": "http://localhost:8080", "oidc-client-secret-file": ""})...)
		if s.reply("(not shown): ", key); key == "" {
			signal()
		}
		s.Eventually(s.code).Should(Receive(Equal(cli.ExitInterrupted)))
		s.Expect(contents(dir)).To(BeEmpty())
		signal()
	}
}
