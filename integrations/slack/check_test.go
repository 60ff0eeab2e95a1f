package slack_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/integrations/slack"
	"github.com/countersign/countersign/internal/secretfile"
	standin "github.com/countersign/countersign/test/standins/slack"
)

func TestChecksAskSlackEachTime(t *testing.T) {
	g, server := NewWithT(t), standin.New(standin.Config{})
	defer server.Close()
	file := func(token string) secretfile.File {
		path := filepath.Join(t.TempDir(), "token")
		g.Expect(os.WriteFile(path, []byte(token), 0o600)).To(Succeed())
		return secretfile.File(path)
	}
	client := slack.NewClient(server.URL, file(standin.BotToken))
	g.Expect(client.CheckToken(t.Context())).To(Succeed())
	g.Expect(client.CheckAppToken(t.Context(), file(standin.AppToken))).To(Succeed())
	g.Expect(server.Sockets()).To(BeZero())

	g.Expect(client.CheckAppToken(t.Context(), file(standin.BotToken))).To(MatchError(ContainSubstring("app-level token is not accepted")))
	server.Fail("auth.test", standin.Fault{Error: "token_revoked"})
	g.Expect(client.CheckToken(t.Context())).To(MatchError(ContainSubstring("token_revoked; install the app again")))
}
