package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/controllers/inquiry"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/fleet/hub"
	"github.com/countersign/countersign/internal/keys"
)

const areaFleet = "Fleet"

// fleetProbes are what doctor says of the installation's role.
func (s *server) fleetProbes() []inquiry.Probe {
	switch s.role {
	case fleet.RoleHub:
		return s.hubProbes()
	case fleet.RoleMember:
		return s.memberProbes()
	}
	return nil
}

func (s *server) memberProbes() []inquiry.Probe {
	local := inquiry.Probe{Area: areaFleet, Subject: "The member runs without --fleet-local-decisions, so nothing can be decided while the hub is down"}
	if s.localDecisions {
		local = inquiry.Probe{Area: areaFleet, Subject: "Undoing and breaking glass from the command line", Works: "are on", Try: func(context.Context) error { return nil }}
	}
	return []inquiry.Probe{{
		Area: areaFleet, Subject: "The hub's key", Works: "is pinned; doctor on the hub says whether it reaches this cluster",
		Mend: "Run countersign fleet join. Until then, nobody is asked about a Proposal.",
		Try: func(ctx context.Context) error {
			profile, err := fleet.ReadProfile(ctx, s.client, s.namespace)
			if err == nil && len(profile.HubKey) == 0 {
				return errors.New("none is pinned")
			}
			return err
		},
	}, local}
}

func (s *server) hubProbes() []inquiry.Probe {
	probes := []inquiry.Probe{{
		Area: areaFleet, Subject: "The hub's key", Works: "can be read, and each Secret with the label " + fleet.Label + "=" + fleet.LabelMember + " is sound",
		Mend: "Restore or correct the Secret. If the key is lost for good, run countersign fleet join for each member.", Try: s.checkFleetSecrets,
	}}
	for _, m := range s.hub.Members() {
		subject := "Member " + m.Name
		probes = append(probes, inquiry.Probe{
			Area: areaFleet, Subject: subject, Works: "is up, and takes the hub's messages",
			Mend: "Run doctor in the member, and check that this Pod can reach its API server. countersign fleet join renews the hub's credentials there.",
			Try: func(context.Context) error {
				if m.Trouble != "" {
					return fmt.Errorf("it is stale since %s. %s", m.Since.UTC().Format(time.RFC3339), m.Trouble)
				}
				return nil
			},
		})
		if m.Trouble == "" {
			probes = append(probes, inquiry.Probe{
				Area: areaFleet, Subject: subject, Works: "runs the hub's version, links to the hub, and agrees with it on all keys", Advisory: true,
				Mend: "Do so. Decisions go on meanwhile.",
				Try:  func(ctx context.Context) error { return s.compare(ctx, m.Line) },
			})
		}
	}
	return probes
}

func (s *server) checkFleetSecrets(ctx context.Context) error {
	_, err := fleet.ReadHubKeys(ctx, s.client, s.namespace)
	secrets, listErr := fleet.MemberSecrets(ctx, s.client, s.namespace)
	problems := []error{err, listErr}
	for i := range secrets {
		enrolment, err := fleet.EnrolmentOf(&secrets[i])
		if enrolment.Cluster == s.clusterName {
			err = fmt.Errorf("the member in Secret %s has the hub's own name", secrets[i].Name)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (s *server) compare(ctx context.Context, line *hub.Line) error {
	profile, err := line.Profile(ctx)
	if err != nil {
		return err
	}
	var problems []error
	if profile.Version != programVersion() {
		problems = append(problems, fmt.Errorf("it runs %.60s, and the hub %s: upgrade the hub first, and then its members", profile.Version, programVersion()))
	}
	if profile.URL != s.externalURL {
		problems = append(problems, fmt.Errorf("its links lead to %.200s, and not to the hub: correct its --fleet-hub-url", profile.URL))
	}
	if line.Outdated(profile) {
		problems = append(problems, errors.New("it has not taken the hub's newest key yet: see that the hub has a leader"))
	}
	published, err := keys.Open(line.Client, line.Namespace).Published(ctx)
	for id, key := range published {
		if !key.Equal(line.Keys[id]) {
			problems = append(problems, fmt.Errorf("it has the audit key %s, which the hub does not hold, so its log may not verify from here: run countersign fleet join", id))
		}
	}
	return errors.Join(append(problems, err)...)
}

// memberPolicies are those whose channels and repositories the hub's apps must reach too. Each is named with its cluster.
func (s *server) memberPolicies() (all []v1alpha1.ApprovalPolicy) {
	for _, m := range s.hub.Members() {
		var policies v1alpha1.ApprovalPolicyList
		// A full cache answers at once.
		if m.Line != nil && m.Line.Cache.List(context.Background(), &policies) == nil {
			for _, policy := range policies.Items {
				policy.Name += " in cluster " + m.Name
				all = append(all, policy)
			}
		}
	}
	return all
}
