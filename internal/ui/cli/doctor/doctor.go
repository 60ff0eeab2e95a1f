// Package doctor checks an installation and says how to mend it. It is the `countersign doctor` command.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
)

const (
	// stepTimeout is longer than the wait for an Inquiry's answer.
	stepTimeout = 45 * time.Second
	pageTimeout = 10 * time.Second

	reinstall = "Install this version's chart or manifests again."
)

// report is what -o json prints.
type report struct {
	Checks []v1alpha1.Check `json:"checks"`
}

// doctor is one run. It changes nothing: it makes dry runs, access reviews and one Inquiry.
type doctor struct {
	proposer.Client
	report

	// namespace takes the dry runs.
	namespace string
	// server is the account that the webhook exempts. It is zero until the webhook is checked, or if it cannot be read.
	server account
	// profile is zero until the hub's account is checked, or if it cannot be read.
	profile fleet.Profile
}

// Command returns `countersign doctor`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the CRDs, webhook, RBAC, policies, Slack, GitHub and OIDC, and say how to mend each",
		Args:  cobra.NoArgs,
	}
	kube, output := cli.AddClusterFlags(cmd), cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		d := &doctor{}
		if d.WithWatch, err = kube.Client(); err != nil {
			return err
		}
		if d.namespace, err = kube.Namespace(); err != nil {
			return err
		}
		if err := d.run(cmd); err != nil {
			return err
		}
		if err := output.Print(cmd.OutOrStdout(), d.report, d.describe); err != nil {
			return err
		}
		if failed := d.count(v1alpha1.CheckFailed); failed > 0 {
			return cli.Exit(cli.ExitNo, fmt.Errorf("%d of %d checks failed", failed, len(d.Checks)))
		}
		return nil
	}
	return cmd
}

func (d *doctor) run(cmd *cobra.Command) error {
	user, err := d.Username(cmd.Context())
	if err != nil {
		return fmt.Errorf("reaching the cluster: %w", err)
	}
	for _, step := range []struct {
		area, subject string
		check         func(context.Context) error
	}{
		{areaCRDs, "the CRDs", d.checkCRDs},
		{areaWebhook, "the webhook's configuration", d.checkWebhookConfiguration},
		{areaWebhook, "that the webhook answers", d.checkWebhookAnswers},
		{areaRBAC, "the server's rights", d.checkRBAC},
		{areaPolicies, "the policies", d.checkPolicies},
		{areaFleet, "the rights of a hub, if there is one", d.checkHubAccount},
		{"Server", "OIDC, Slack and GitHub from the server", d.checkServer},
	} {
		cli.Progress(cmd.ErrOrStderr(), "Checking %s, as %s.", step.subject, user)
		ctx, cancel := context.WithTimeout(cmd.Context(), stepTimeout)
		err := step.check(ctx)
		cancel()
		if cmd.Context().Err() != nil {
			return cmd.Context().Err()
		}
		if err != nil {
			d.unchecked(step.area, step.subject, err)
		}
	}
	return nil
}

// unchecked reports a step that ended early. What the user may not see is no fault of the installation.
func (d *doctor) unchecked(area, subject string, err error) {
	message := fmt.Sprintf("Could not check %s: %v", subject, err)
	_, refused := errors.AsType[*approvals.Refusal](err)
	switch {
	case refused || apierrors.IsForbidden(err) && proposer.Advice(err) != "":
		d.warn(area, cmp.Or(proposer.Advice(err), "Run doctor as an administrator."), "%s", message)
	case meta.IsNoMatchError(err):
		d.fail(area, "Mend the CRDs first.", "%s", message)
	case errors.Is(err, proposer.ErrUnanswered):
		d.fail(area, "No replica leads: read the server's log, and see who holds the Lease countersign.", "%s", message)
	case apierrors.IsInternalError(err):
		d.fail(area, unreachable, "%s", message)
	default:
		d.fail(area, "Mend the cause, and run doctor again.", "%s", message)
	}
}

func (d *doctor) add(area string, result v1alpha1.CheckResult, mend, format string, args ...any) {
	d.Checks = append(d.Checks, v1alpha1.Check{Area: area, Result: result, Message: fmt.Sprintf(format, args...), Mend: mend})
}

func (d *doctor) fail(area, mend, format string, args ...any) {
	d.add(area, v1alpha1.CheckFailed, mend, format, args...)
}

func (d *doctor) warn(area, mend, format string, args ...any) {
	d.add(area, v1alpha1.CheckWarning, mend, format, args...)
}

// pass reports a success, unless something was reported after the first `since` checks.
func (d *doctor) pass(since int, area, format string, args ...any) {
	if len(d.Checks) == since {
		d.add(area, v1alpha1.CheckOK, "", format, args...)
	}
}

func (d *doctor) count(result v1alpha1.CheckResult) (count int) {
	for _, check := range d.Checks {
		if check.Result == result {
			count++
		}
	}
	return count
}

func (d *doctor) describe(t *cli.Text) {
	colours := map[v1alpha1.CheckResult]cli.Colour{v1alpha1.CheckOK: cli.Green, v1alpha1.CheckWarning: cli.Yellow, v1alpha1.CheckFailed: cli.Red}
	for _, check := range d.Checks {
		t.Row(colours[check.Result], string(check.Result), check.Area, check.Message)
		if check.Mend != "" {
			t.Row(cli.Plain, "", "", "To mend: "+check.Mend)
		}
	}
}

// checkServer has the server try its own credentials, which nobody else holds, from where it runs.
func (d *doctor) checkServer(ctx context.Context) error {
	answer, err := d.Inquire(ctx, d.namespace, v1alpha1.InquirySpec{Checks: true})
	if err != nil {
		return err
	}
	d.Checks = append(d.Checks, answer.Checks...)
	const area = "Pages"
	mend := "Route --external-url to the server's --listen-address, with a certificate that browsers trust."
	if d.profile.Role == fleet.RoleMember {
		mend = "See that --fleet-hub-url is the hub's --external-url, and run doctor in the hub."
	}
	// Only a warning, since approvers may reach what this machine cannot.
	if err := reach(ctx, answer.URL); err != nil {
		d.warn(area, mend, "The review pages do not answer from here: %v", err)
	} else {
		d.add(area, v1alpha1.CheckOK, "", "%s answers from here", answer.URL)
	}
	return nil
}

// reach asks for the style sheet, as a page itself fails while the identity provider does. It accepts a proxy's demand to sign in.
func reach(ctx context.Context, origin string) error {
	address, err := url.JoinPath(origin, "static/style.css")
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	browser := http.Client{Timeout: pageTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode > http.StatusForbidden {
		return fmt.Errorf("%s says %s", address, response.Status)
	}
	return nil
}
