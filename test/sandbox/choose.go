package sandbox

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
)

// Choice is a person deciding on some changes of an independent Proposal, on its review page.
type Choice struct {
	User string
	// Cluster is a member's name, or empty for the sandbox's own.
	Cluster string
	// Proposal is namespace/name.
	Proposal string
	// Button is approve-and-keep, approve, approve-as-pr, reject, revert or break-glass.
	Button string
	// Changes count from 1. Without any, each owner's "choose all" is ticked.
	Changes             []int
	Reason, RevertAfter string
}

var (
	choiceValues = map[string]string{
		"approve-and-keep": "Keep", "approve": "Apply", "approve-as-pr": "ApproveAsPullRequest", "reject": "Reject", "revert": "Revert", "break-glass": "BreakGlass",
	}
	chooseAll = regexp.MustCompile(`value="([\d ]+)" data-all`)
)

// Choose opens the page as it is now, ticks the changes, presses the button, and returns the product's answer.
func (s *Sandbox) Choose(ctx context.Context, c Choice) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if choiceValues[c.Button] == "" {
		return "", fmt.Errorf("the table has no button %q", c.Button)
	}
	in, err := s.find(c.Cluster)
	if err != nil {
		return "", err
	}
	browser := s.Browser()
	page, err := browser.SignIn(ctx, in.Pages()+"/proposals/"+c.Proposal, c.User)
	if err != nil {
		return "", err
	}
	form := page.Form("changes")
	if form == nil {
		return "", fmt.Errorf("%s is shown no table of changes: %s", c.User, page.Text())
	}
	values := url.Values{"choice": {choiceValues[c.Button]}, "reason": {c.Reason}}
	if c.RevertAfter != "" {
		values.Set("revertAfter", c.RevertAfter)
	}
	for _, change := range c.Changes {
		values.Add("change", strconv.Itoa(change))
	}
	if len(c.Changes) == 0 {
		for _, all := range chooseAll.FindAllStringSubmatch(page.Body, -1) {
			values.Add("change", all[1])
		}
	}
	if page, err = browser.Submit(ctx, form, values); err != nil {
		return "", err
	}
	return page.Message(), nil
}
