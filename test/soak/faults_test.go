package soak

import (
	"math/rand/v2"
	"net/http"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/slack"
)

// fault breaks something. What it breaks in Slack or GitHub stays so until heal.
type fault struct {
	name   string
	strike func(random *rand.Rand)
}

// releases end GitHub's hanging requests.
var releases []func()

func heal() {
	home.Slack.Heal()
	for _, release := range releases {
		release()
	}
	releases = nil
	home.GitHub.Recover()
}

func slackFails(method string, how slack.Fault) func(*rand.Rand) {
	return func(*rand.Rand) { home.Slack.Fail(method, how) }
}

var (
	processFaults = []fault{
		{"the leader is killed", func(*rand.Rand) { leader().Kill() }},
		{"a replica is killed", func(random *rand.Rand) { home.Replicas[random.IntN(len(home.Replicas))].Kill() }},
	}
	apiServerFault = fault{"the API server restarts", func(*rand.Rand) { Expect(home.Cluster.Restart(home.Path(""))).To(Succeed()) }}
	slackFaults    = []fault{
		{"Slack fails", slackFails(slack.Everything, slack.Fault{Status: http.StatusServiceUnavailable})},
		{"Slack hangs", slackFails(slack.Everything, slack.Fault{Hang: true})},
		{"Slack limits the rate", slackFails(slack.Everything, slack.Fault{RetryAfter: time.Second})},
		{"Slack posts but loses the answer", slackFails("chat.postMessage", slack.Fault{Status: http.StatusBadGateway, AfterEffect: true})},
	}
	githubFaults = []fault{
		{"GitHub fails", func(*rand.Rand) { home.GitHub.Fail(".", http.StatusBadGateway, -1) }},
		{"GitHub hangs", func(*rand.Rand) { releases = append(releases, home.GitHub.Hang(".")) }},
		{"GitHub limits the rate", func(*rand.Rand) { home.GitHub.RateLimit(github.Secondary, http.StatusForbidden, time.Second) }},
		{"GitHub acts but loses the answer", func(*rand.Rand) {
			home.GitHub.LoseAnswer(`^POST .*/pulls$`)
			home.GitHub.LoseAnswer(`^POST .*/git-receive-pack$`)
		}},
	}
)

// forecast returns the faults of each round. Every four rounds hold every fault of Slack and of
// GitHub, both kinds of kill and a restart of the API server.
func forecast(random *rand.Rand, rounds int) (all [][]fault) {
	for len(all) < rounds {
		inSlack, inGitHub, inCluster := random.Perm(4), random.Perm(4), random.Perm(4)
		for i := range 4 {
			round := []fault{slackFaults[inSlack[i]], githubFaults[inGitHub[i]]}
			if n := inCluster[i]; n < len(processFaults) {
				round = append(round, processFaults[n])
			} else if n == len(processFaults) {
				round = append(round, apiServerFault)
			}
			random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
			all = append(all, round)
		}
	}
	return all
}
