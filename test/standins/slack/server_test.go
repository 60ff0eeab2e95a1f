package slack_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/slack-go/slack"

	standin "github.com/countersign/countersign/test/standins/slack"
)

// These tests show that the stand-in refuses what Slack refuses. Other suites rely on that when they find no violation.

func start(t *testing.T, config standin.Config) (*WithT, *standin.Server, *slack.Client) {
	server := standin.New(config)
	t.Cleanup(server.Close)
	return NewWithT(t), server, slack.New(standin.BotToken, slack.OptionAPIURL(server.URL+"/api/"))
}

func post(api *slack.Client, options ...slack.MsgOption) error {
	_, _, err := api.PostMessage(standin.Channel, append(options, slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())...)
	return err
}

func section(text string) slack.Block {
	return slack.NewSectionBlock(slack.NewTextBlockObject(slack.MarkdownType, text, false, false), nil, nil)
}

func plain(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}

func TestBlockLimits(t *testing.T) {
	g, _, api := start(t, standin.Config{})
	long := strings.Repeat("x", 3000)
	g.Expect(post(api, slack.MsgOptionBlocks(section(long)))).To(Succeed())
	for _, blocks := range [][]slack.Block{
		{section(long + "x")},
		{slack.NewHeaderBlock(plain(long[:151]))},
		{slack.NewActionBlock("a", slack.NewButtonBlockElement("b", long[:2001], plain("Go")))},
		slices.Repeat([]slack.Block{slack.NewDividerBlock()}, 51),
	} {
		g.Expect(post(api, slack.MsgOptionBlocks(blocks...))).To(MatchError(ContainSubstring("invalid_blocks")))
	}
	g.Expect(post(api, slack.MsgOptionBlocks(slices.Repeat([]slack.Block{section(long)}, 4)...))).To(MatchError(ContainSubstring("msg_blocks_too_long")))
}

func TestHarmfulMessagesAreViolations(t *testing.T) {
	g, server, api := start(t, standin.Config{})
	g.Expect(post(api, slack.MsgOptionBlocks(section("hello @everyone")))).To(Succeed())
	g.Expect(post(api, slack.MsgOptionText("hello", false), slack.MsgOptionMetadata(slack.SlackMetadata{EventType: "with.dot"}))).To(Succeed())
	g.Expect(api.PostMessage(standin.Channel, slack.MsgOptionText("hello", false))).Error().NotTo(HaveOccurred())
	g.Expect(server.Violations()).To(HaveExactElements(HavePrefix("mention"), HavePrefix("invalid_metadata_format"), HavePrefix("unfurl")))
}

func TestPostsAreRateLimited(t *testing.T) {
	g, _, api := start(t, standin.Config{Speed: 0.001})
	var err error
	for range 21 {
		err = post(api, slack.MsgOptionText("hello", false))
	}
	limited, ok := errors.AsType[*slack.RateLimitedError](err)
	g.Expect(ok).To(BeTrue(), "got %v", err)
	g.Expect(limited.RetryAfter).To(BeNumerically("~", 1000*time.Second, time.Second))
}

func TestRulesOfAClick(t *testing.T) {
	modal := slack.ModalViewRequest{Type: slack.VTModal, Title: plain("Title"), Submit: plain("Go"), Blocks: slack.Blocks{BlockSet: []slack.Block{section("x")}}}
	open := func(api *slack.Client, payload map[string]any) error {
		_, err := api.OpenView(payload["trigger_id"].(string), modal)
		return err
	}
	click := func(g *WithT, server *standin.Server) map[string]any {
		interaction, err := server.Interaction("approver1", standin.Message{Channel: standin.Channel}, standin.Button{ActionID: "approve"})
		g.Expect(err).NotTo(HaveOccurred())
		return interaction.Payload
	}

	g, server, api := start(t, standin.Config{Deadline: time.Hour})
	payload := click(g, server)
	g.Expect(open(api, payload)).To(Succeed())
	g.Expect(open(api, payload)).To(MatchError(ContainSubstring("exchanged_trigger_id")))
	for use := 1; use <= 6; use++ {
		err := slack.PostWebhook(payload["response_url"].(string), &slack.WebhookMessage{Text: "hello"})
		g.Expect(err == nil).To(Equal(use <= 5), "use %d: %v", use, err)
	}

	g, server, api = start(t, standin.Config{Deadline: time.Nanosecond})
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer app.Close()
	server.SetInteractionsURL(app.URL)
	payload = click(g, server)
	g.Expect(server.Deliver(t.Context(), payload)).To(Succeed())
	g.Expect(open(api, payload)).To(MatchError(ContainSubstring("expired_trigger_id")))
	g.Expect(server.Violations()).To(HaveExactElements(HavePrefix("operation_timeout"), HavePrefix("expired_trigger_id")))
}
