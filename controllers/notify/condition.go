package notify

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// The reasons of the Notified condition.
const (
	ReasonDelivered            = "Delivered"
	ReasonSending              = "Sending"
	ReasonDeliveryFailed       = "DeliveryFailed"
	ReasonChannelNotConfigured = "ChannelNotConfigured"
	ReasonNoChannel            = "NoChannel"
)

// maxError keeps a quoted error page out of the status.
const maxError = 1000

func describe(err error) string {
	if err == nil {
		return ""
	}
	if text := err.Error(); len(text) > maxError {
		return strings.ToValidUTF8(text[:maxError], "") + "…"
	}
	return err.Error()
}

// notified judges all channels at once, so that their reconcilers agree on the one condition.
func notified(p *v1alpha1.Proposal, channels []Channel) metav1.Condition {
	var failed, sending, delivered []string
	for _, channel := range channels {
		for _, destination := range channel.Destinations(p) {
			place := fmt.Sprintf("%s %s", channel.Name(), destination)
			switch n := notification(p, channel.Name(), destination); {
			case n.Error != "":
				failed = append(failed, place+": "+n.Error)
			case n.ID == "":
				sending = append(sending, place)
			default:
				delivered = append(delivered, place)
			}
		}
	}
	c := metav1.Condition{Type: v1alpha1.ConditionNotified, Status: metav1.ConditionFalse, ObservedGeneration: p.Generation}
	const fallback = " The Proposal is on the review page."
	switch missing := unconfigured(p.Status.Review, channels); {
	case len(failed) > 0:
		c.Reason, c.Message = ReasonDeliveryFailed, strings.Join(failed, "; ")+". Countersign keeps trying."+fallback
	case len(sending) > 0:
		c.Reason, c.Message = ReasonSending, "Sending to "+strings.Join(sending, ", ")+"."
	case len(missing) > 0:
		c.Reason = ReasonChannelNotConfigured
		c.Message = "A policy sends this Proposal to " + strings.Join(missing, " and ") + ", for which countersign serve has no credentials." + fallback
	case len(delivered) == 0:
		c.Reason, c.Message = ReasonNoChannel, "No channel is configured: no covering policy has slack.channel or github.repository."+fallback
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, ReasonDelivered, "Shown in "+strings.Join(delivered, ", ")+"."
	}
	return c
}

// unconfigured names the channels that the policies ask for and the server does not have.
func unconfigured(review *v1alpha1.Review, channels []Channel) []string {
	var missing []string
	check := func(name v1alpha1.Channel, routes []string) {
		if len(routes) > 0 && !slices.ContainsFunc(channels, func(c Channel) bool { return c.Name() == name }) {
			missing = append(missing, string(name))
		}
	}
	check(v1alpha1.ChannelSlack, review.SlackChannels)
	check(v1alpha1.ChannelGitHub, review.GitHubRepositories)
	return missing
}
