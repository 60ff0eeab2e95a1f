package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/proposer/manifest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/view"
)

const (
	// previewPatience stays below the minute after which many clients give up on a call.
	previewPatience = 30 * time.Second
	maxWaitSeconds  = 3600
	// heartbeat keeps a client that resets its timeout on progress from giving up on a long wait.
	heartbeat = 15 * time.Second
	maxListed = 100
)

type proposeArguments struct {
	Title     string                   `json:"title"`
	Rationale string                   `json:"rationale"`
	Mode      v1alpha1.Mode            `json:"mode"`
	Patches   []v1alpha1.ProposedPatch `json:"patches"`
	Objects   []runtime.RawExtension   `json:"objects"`
	Evictions []v1alpha1.Eviction      `json:"evictions"`
	Name      string                   `json:"name"`
	DryRun    bool                     `json:"dryRun"`
}

// propose reads the arguments as they were sent. The SDK's checked copy has passed through floats, which round large integers.
func (t *tools) propose(ctx context.Context, request *sdk.CallToolRequest, _ json.RawMessage) (*outcome, error) {
	var args proposeArguments
	raw, err := manifest.Value(bytes.NewReader(request.Params.Arguments))
	if err == nil {
		err = manifest.Decode(raw, &args)
	}
	if err != nil {
		return nil, fmt.Errorf("the arguments do not fit the tool's input schema, so nothing was proposed: %w", err)
	}
	draft := &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: args.Name},
		Spec:       v1alpha1.ProposalSpec{Title: args.Title, Rationale: args.Rationale, Mode: args.Mode, Patches: args.Patches, Objects: args.Objects, Evictions: args.Evictions},
	}
	p, exists, err := t.client.Admit(ctx, draft)
	switch {
	case err != nil:
		return nil, fmt.Errorf("nothing was proposed: %w", err)
	case args.DryRun:
		err = t.client.DryRun(ctx, p)
	case !exists:
		p, err = t.client.Submit(ctx, draft)
	}
	if err == nil && !args.DryRun {
		err = t.await(ctx, request, p, previewPatience, standing.Previewed)
	}
	if err != nil {
		return nil, err
	}
	result := describe(view.Of(p))
	if result.Phase == v1alpha1.PhaseRefused {
		return nil, fmt.Errorf("refused (%s): %s\n%s", result.Reason, result.Message+result.whyEach(), result.Next)
	}
	if args.DryRun {
		result.Name, result.ExpiresAt, result.Next = "", "", "Nothing was created. To ask for approval, call propose again without dryRun."
	}
	return result, nil
}

type named struct {
	Name string `json:"name" jsonschema:"the Proposal's name, as propose returned it"`
}

type getArguments struct {
	named
	WaitSeconds int `json:"waitSeconds,omitempty" jsonschema:"how long to wait for the Proposal to end, up to 3600; many clients give up on a call after 60"`
}

func (a getArguments) patience() time.Duration {
	return time.Duration(min(max(a.WaitSeconds, 0), maxWaitSeconds)) * time.Second
}

func (t *tools) getProposal(ctx context.Context, request *sdk.CallToolRequest, args getArguments) (*outcome, error) {
	if args.WaitSeconds < 0 || args.WaitSeconds > maxWaitSeconds {
		return nil, fmt.Errorf("waitSeconds must be from 0 to %d; to wait longer, call again", maxWaitSeconds)
	}
	p, err := t.get(ctx, args.named)
	if err == nil && args.WaitSeconds > 0 {
		err = t.await(ctx, request, p, args.patience(), func(p *v1alpha1.Proposal) bool {
			shown := view.Of(p)
			return shown.Final() && shown.UndoRequest == nil
		})
	}
	if err != nil {
		return nil, err
	}
	return describe(view.Of(p)), nil
}

// get also takes the namespace/name that the CLI and the cards show.
func (t *tools) get(ctx context.Context, args named) (*v1alpha1.Proposal, error) {
	key := client.ObjectKey{Namespace: t.namespace, Name: args.Name}
	if namespace, name, ok := strings.Cut(args.Name, "/"); ok {
		key = client.ObjectKey{Namespace: namespace, Name: name}
	}
	return t.client.Proposal(ctx, key)
}

// await takes the end of its patience for no error: the Proposal is then reported as it stands.
func (t *tools) await(ctx context.Context, request *sdk.CallToolRequest, p *v1alpha1.Proposal, patience time.Duration, done func(*v1alpha1.Proposal) bool) error {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	for beat := 1; ; beat++ {
		spell, cancel := context.WithTimeout(ctx, heartbeat)
		err := t.client.Await(spell, p, done)
		cancel()
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("waiting for the Proposal %s: %w", p.Name, err)
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return nil
		}
		if token := request.Params.GetProgressToken(); token != nil {
			// A client that has gone ends ctx.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(beat), Message: view.Of(p).Headline.Sentence()})
		}
	}
}

type listArguments struct {
	Open bool `json:"open,omitempty" jsonschema:"only those that have not ended"`
}

type listed struct {
	Proposals []summary `json:"proposals"`
	Omitted   int       `json:"omitted,omitempty" jsonschema:"how many older ones are left out"`
}

func (t *tools) listProposals(ctx context.Context, _ *sdk.CallToolRequest, args listArguments) (listed, error) {
	user, err := t.client.Username(ctx)
	if err != nil {
		return listed{}, err
	}
	all, err := t.client.Proposals(ctx, client.InNamespace(t.namespace))
	all = slices.DeleteFunc(all, func(p v1alpha1.Proposal) bool {
		return p.Spec.Proposer.Username != user || p.Spec.PartOf != nil || args.Open && view.Of(&p).Final()
	})
	slices.SortFunc(all, func(a, b v1alpha1.Proposal) int { return approvals.Submitted(&b).Compare(approvals.Submitted(&a)) })
	result := listed{Proposals: []summary{}, Omitted: max(0, len(all)-maxListed)}
	for i := range min(len(all), maxListed) {
		result.Proposals = append(result.Proposals, summarise(view.Of(&all[i])))
	}
	return result, err
}

type undoArguments struct {
	named
	Reason string `json:"reason" jsonschema:"why it should be undone, in up to 1000 characters; approvers read it"`
}

func (t *tools) requestUndo(ctx context.Context, request *sdk.CallToolRequest, args undoArguments) (*outcome, error) {
	p, err := t.get(ctx, args.named)
	if err != nil {
		return nil, err
	}
	if _, err := t.client.Inquire(ctx, p.Namespace, v1alpha1.InquirySpec{Undo: &v1alpha1.UndoQuestion{Proposal: p.Name, Reason: args.Reason}}); err != nil {
		return nil, fmt.Errorf("no undo was asked for: %w", err)
	}
	if p, err = t.get(ctx, args.named); err == nil && standing.Independent(p) {
		// Its status follows those of its parts.
		err = t.await(ctx, request, p, previewPatience, func(p *v1alpha1.Proposal) bool { return p.Status.UndoRequest != nil })
	}
	if err != nil {
		return nil, err
	}
	return describe(view.Of(p)), nil
}

type withdrawn struct {
	Withdrawn string `json:"withdrawn" jsonschema:"the name of the Proposal, which is now deleted"`
}

func (t *tools) withdrawProposal(ctx context.Context, _ *sdk.CallToolRequest, args named) (withdrawn, error) {
	p, err := t.get(ctx, args)
	if err != nil {
		return withdrawn{}, err
	}
	// RBAC cannot tell agents that share a namespace apart.
	if user, err := t.client.Username(ctx); err != nil {
		return withdrawn{}, err
	} else if user != p.Spec.Proposer.Username {
		return withdrawn{}, fmt.Errorf("%s was proposed by %s, and you can withdraw only your own; list_proposals names them", p.Name, p.Spec.Proposer.Username)
	}
	return withdrawn{p.Name}, t.client.Withdraw(ctx, p)
}
