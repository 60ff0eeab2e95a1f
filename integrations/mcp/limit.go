package mcp

import (
	"context"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxArguments is room for the largest Proposal, with its text escaped and indented.
const maxArguments = 1 << 20

// limitArguments answers an oversized call before the SDK decodes it, checks it and quotes it in an error.
func limitArguments(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		call, ok := request.(*sdk.CallToolRequest)
		if !ok || call.Params == nil || len(call.Params.Arguments) <= maxArguments {
			return next(ctx, method, request)
		}
		refusal := &sdk.CallToolResult{}
		refusal.SetError(fmt.Errorf("the arguments take %d bytes, and the limit is %d MiB, so nothing was done; send a smaller change", len(call.Params.Arguments), maxArguments>>20))
		return refusal, nil
	}
}
