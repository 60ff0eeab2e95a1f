package slack

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/approvals"
)

const (
	// dialogID carries the version of the dialog's private metadata.
	dialogID  = "reject-1"
	reasonID  = "reason"
	maxReason = 1000
)

// click is a press of a button. A dialog keeps it as its private metadata, because a submission
// says nothing of the card that it came from.
type click struct {
	ActionID    string `json:"action"`
	Value       string `json:"value"`
	Time        string `json:"time"`
	Channel     string `json:"channel"`
	ResponseURL string `json:"responseURL"`

	reason string
}

// readClick returns the click behind a payload, or false for a payload that asks for nothing.
func readClick(payload *slack.InteractionCallback) (click, bool) {
	pressed := payload.ActionCallback.BlockActions
	switch {
	case payload.Type == slack.InteractionTypeBlockActions && len(pressed) == 1:
		return click{
			ActionID: pressed[0].ActionID, Value: pressed[0].Value, Time: pressed[0].ActionTs,
			Channel: payload.Container.ChannelID, ResponseURL: payload.ResponseURL,
		}, true
	case payload.Type == slack.InteractionTypeViewSubmission && payload.View.CallbackID == dialogID:
		var c click
		err := json.Unmarshal([]byte(payload.View.PrivateMetadata), &c)
		if state := payload.View.State; state != nil {
			c.reason = state.Values[reasonID][reasonID].Value
		}
		return c, err == nil && c.ActionID == rejectID
	}
	return click{}, false
}

// askReason opens the dialog whose submission rejects a Proposal.
func askReason(ctx context.Context, app *installation, trigger string, c click, request approvals.Request) error {
	metadata, err := json.Marshal(c)
	if err != nil {
		return fmt.Errorf("encoding the click for its dialog: %w", err)
	}
	field := slack.NewPlainTextInputBlockElement(nil, reasonID)
	field.Multiline, field.MaxLength = true, maxReason
	input := slack.NewInputBlock(reasonID, label("Reason"), label("The proposer and the audit log get this text."), field)
	input.Optional = true
	subject := []span{plain("Reject Proposal "), code(request.Proposal.Key().String())}
	if request.Cluster != "" {
		subject = append(subject, plain(" in cluster "), code(request.Cluster))
	}
	question := say(append(subject, plain("? One rejection ends it."))...)
	opened, err := app.OpenViewContext(ctx, trigger, slack.ModalViewRequest{
		Type: slack.VTModal, CallbackID: dialogID, PrivateMetadata: string(metadata),
		Title: label("Reject the proposal"), Submit: label("Reject"), Close: label("Cancel"),
		Blocks: slack.Blocks{BlockSet: append(question.Blocks, input)},
	})
	return check("views.open", err, err == nil && opened.Ok)
}
