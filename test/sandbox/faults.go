package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"

	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

// The ways in which the control API makes a stand-in fail.
const (
	modeNone = "none"
	modeFail = "fail"
	modeHang = "hang"
	// modeLose and modeLate let the request take effect, and then lose its answer or hold it back.
	modeLose = "lose"
	modeLate = "late"
)

// faults is the control API's switch. Each service has one fault at a time.
type faults struct {
	sandbox *Sandbox

	mu sync.Mutex
	// release ends GitHub's hanging requests.
	release func()
}

func (f *faults) set(service, cluster, mode, match string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch service {
	case "slack":
		return f.slack(mode, match)
	case "github":
		return f.github(mode, match)
	case "oidc":
		return f.oidc(mode, match)
	case "member":
		return f.member(cluster, mode, match)
	}
	return fmt.Errorf("service must be slack, github, oidc or member, not %q", service)
}

func unknownMode(mode string) error {
	return fmt.Errorf("mode must be fail, hang, lose, late (for oidc alone) or none, not %q", mode)
}

func (f *faults) slack(mode, method string) error {
	fault, known := map[string]slack.Fault{
		modeNone: {}, modeFail: {Status: http.StatusServiceUnavailable}, modeHang: {Hang: true},
		modeLose: {Status: http.StatusBadGateway, AfterEffect: true},
	}[mode]
	if !known {
		return unknownMode(mode)
	}
	if f.sandbox.Slack.Heal(); mode != modeNone {
		f.sandbox.Slack.Fail(cmp.Or(method, slack.Everything), fault)
	}
	return nil
}

func (f *faults) github(mode, pattern string) error {
	if _, err := regexp.Compile(pattern); err != nil {
		return fmt.Errorf("match: %w", err)
	}
	hub := f.sandbox.GitHub
	begin, known := map[string]func(){
		modeNone: func() {},
		modeFail: func() { hub.Fail(pattern, http.StatusServiceUnavailable, -1) },
		modeHang: func() { f.release = hub.Hang(pattern) },
		modeLose: func() { hub.LoseAnswers(pattern, -1) },
	}[mode]
	if !known {
		return unknownMode(mode)
	}
	if hub.Recover(); f.release != nil {
		f.release()
	}
	begin()
	return nil
}

func (f *faults) oidc(mode, match string) error {
	outage, known := map[string]oidc.Outage{modeNone: oidc.Up, modeFail: oidc.Failing, modeHang: oidc.Hanging, modeLose: oidc.Losing, modeLate: oidc.Late}[mode]
	switch {
	case !known:
		return unknownMode(mode)
	case match != "":
		return errors.New("the provider fails as a whole, so it takes no match")
	}
	f.sandbox.OIDC.Set(oidc.Behaviour{Outage: outage})
	return nil
}

func (f *faults) member(cluster, mode, match string) error {
	m, err := f.sandbox.member(cluster)
	if err != nil {
		return err
	}
	set, known := map[string]func(){modeNone: m.Mend, modeFail: m.Cut, modeHang: m.Hang}[mode]
	switch {
	case !known:
		return fmt.Errorf("a member's mode must be fail, hang or none, not %q", mode)
	case match != "":
		return errors.New("a member is cut off as a whole, so it takes no match")
	}
	set()
	return nil
}
