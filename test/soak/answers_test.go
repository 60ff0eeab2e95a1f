package soak

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

// refused matches each answer that tells a person that their decision does not stand, and never will.
var refused = regexp.MustCompile(`^Not counted\. |nothing was counted`)

type press struct{ dial, user, button string }

// answers holds all that people were told of their clicks in one cluster. A click that got no answer has an empty one.
type answers struct {
	mu   sync.Mutex
	told map[press][]string
}

func (a *answers) note(p press, answer string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.told == nil {
		a.told = map[press][]string{}
	}
	a.told[p] = append(a.told[p], answer)
}

// votes returns the answers to each user's votes on a dial's Proposal.
func (a *answers) votes(dial string) map[string][]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	byUser := map[string][]string{}
	for p, told := range a.told {
		if p.dial == dial && (strings.HasPrefix(p.button, "approve") || p.button == "reject") {
			byUser[p.user] = append(byUser[p.user], told...)
		}
	}
	return byUser
}

// checkAnswers holds what people were told to what is stored, both ways.
func (d dial) checkAnswers() {
	votes := d.answers.votes(d.name)
	for user, told := range votes {
		if slices.ContainsFunc(told, acknowledges.MatchString) {
			d.expectDecision(user)
		}
	}
	for _, decision := range d.proposal().Status.Decisions {
		d.expectClickFor(decision)
	}
}

// checkRefusal looks at once, as a later click that counts would hide a refused one that was stored.
func (d dial) checkRefusal(user string) {
	for _, decision := range d.proposal().Status.Decisions {
		if decision.Who.Username == user {
			d.expectClickFor(decision)
		}
	}
}

func (d dial) expectClickFor(decision v1alpha1.Decision) {
	if user := decision.Who.Username; decision.Channel != v1alpha1.ChannelGitHub {
		Expect(d.answers.votes(d.name)[user]).To(ContainElement(Not(MatchRegexp(refused.String()))), "%s holds a decision of %s, who did not click there or was refused", d, user)
	}
}
