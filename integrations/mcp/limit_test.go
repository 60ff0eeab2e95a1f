package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/proposer"
)

// The client has no cluster, so a call that got past the limits would panic.
func TestArgumentsPastALimitAreRefusedAndTheSessionGoesOn(t *testing.T) {
	g := NewWithT(t)
	server, err := NewServer(proposer.Client{}, "agents", "test")
	g.Expect(err).NotTo(HaveOccurred())
	ours, theirs := sdk.NewInMemoryTransports()
	g.Expect(server.Connect(t.Context(), ours, nil)).Error().NotTo(HaveOccurred())
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), theirs, nil)
	g.Expect(err).NotTo(HaveOccurred())
	defer session.Close()

	var keys strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&keys, `"k%d":1,`, i)
	}
	proposal := func(patch string) string {
		return `{"title":"t","rationale":"r","patches":[{"targetRef":{"apiVersion":"v1","kind":"Node","name":"a"},"patch":` + patch + `}]}`
	}
	huge := strings.Repeat("x", maxArguments)
	for _, c := range []struct{ tool, arguments, cause string }{
		{"propose", proposal(`{"a":"` + huge + `"}`), "the limit is 1 MiB"},
		{"get_proposal", `{"name":"` + huge + `"}`, "the limit is 1 MiB"},
		{"propose", proposal(`{` + keys.String() + `"a":1}`), "more keys than the limit of 5000"},
		{"propose", proposal(strings.Repeat(`{"a":`, 500) + "1" + strings.Repeat("}", 500)), "deeper than the limit of 128"},
	} {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: c.tool, Arguments: json.RawMessage(c.arguments)})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(result.IsError).To(BeTrue())
		g.Expect(result.Content).To(ConsistOf(HaveField("Text", ContainSubstring(c.cause))))
	}
}
