package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/fleet/hub"
)

const clustersPath = "/clusters"

// cluster is this one, or a member of its fleet, as it stands for one request.
type cluster struct {
	hub.Member
	// Prefix comes before the paths of a member's pages.
	Prefix string
	// gate says who may see what. It is nil for a member that has never been read.
	gate  *approvals.Gate
	cache client.Reader
}

func (s *Server) home() cluster {
	return cluster{Member: hub.Member{Name: s.Gate.Cluster, Version: s.Version}, gate: s.Gate, cache: s.Cache}
}

func (s *Server) memberOf(m hub.Member) cluster {
	c := cluster{Member: m, Prefix: fleet.Pages("", m.Name)}
	if line := m.Line; line != nil {
		policies := approvals.Policies{Reader: line.Cache, AsRecorded: true, Protected: approvals.Protected{Namespace: line.Namespace}}
		c.gate, c.cache = &approvals.Gate{Client: line.Client, Policies: policies, Cluster: m.Name, Auditors: s.Gate.Auditors}, line.Cache
	}
	return c
}

// clusters returns this one first. It waits for no member.
func (s *Server) clusters() []cluster {
	all := []cluster{s.home()}
	for _, m := range s.Fleet.Members() {
		all = append(all, s.memberOf(m))
	}
	return all
}

// prefixOf returns what comes before the paths of a cluster's pages.
func (s *Server) prefixOf(name string) string {
	if name == "" || name == s.Gate.Cluster {
		return ""
	}
	return fleet.Pages("", url.PathEscape(name))
}

func noCluster(name string) error {
	return fault(http.StatusNotFound, "There is no cluster %.63s here. It may have left the fleet.", name)
}

// enter has the visit read one cluster: this one, if the name is empty.
func (s *Server) enter(v *visit, name string) error {
	if s.prefixOf(name) == "" {
		v.cluster = s.home()
		return nil
	}
	m, err := s.Fleet.Member(v.Context(), name)
	if _, unknown := errors.AsType[*approvals.Refusal](err); unknown {
		return noCluster(name)
	} else if err != nil {
		return err
	}
	if v.cluster = s.memberOf(m); v.cluster.gate == nil {
		return fault(http.StatusServiceUnavailable, "Cluster %s is stale, and the hub has nothing of it to show. %s", m.Name, m.Trouble)
	}
	return nil
}

// inCluster draws a page of the cluster that its path names. If that goes stale meanwhile, it draws what was last read.
func (s *Server) inCluster(show func(*visit) error) func(*visit) error {
	draw := func(v *visit) error {
		if err := s.enter(v, v.PathValue("cluster")); err != nil {
			return err
		}
		return show(v)
	}
	return func(v *visit) error {
		err := draw(v)
		if _, lost := errors.AsType[*approvals.Unconfirmed](err); lost {
			return draw(v)
		}
		return err
	}
}

// listGate answers from cached policies, because a list asks once for each row.
func (c cluster) listGate() *approvals.Gate {
	policies := c.gate.Policies
	policies.Reader, policies.Objects = c.cache, c.gate.Client
	return &approvals.Gate{Auditors: c.gate.Auditors, Policies: policies.ForList()}
}

// place is what a page about one Proposal or patch knows of its cluster.
type place struct {
	// Prefix comes before the paths of its pages.
	Prefix string
	stale  bool
}

func (c cluster) place() place { return place{c.Prefix, c.Trouble != ""} }

// notYours says why the visitor has no form.
func (p place) notYours() string {
	if p.stale {
		return "Nothing can be decided until its cluster is back."
	}
	return "You can follow this, but someone else must decide on it."
}

// allowed leaves a stale member's pages without forms: what they show may be over, and nothing could be counted.
func (c cluster) allowed(access approvals.Access) approvals.Access {
	if c.Trouble != "" {
		return approvals.Access{See: access.See}
	}
	return access
}

// Stale is a warning for whatever shows the cluster. It is empty while the cluster is up.
func (c cluster) Stale() string {
	since := c.Since.UTC().Format(time.RFC3339)
	switch {
	case c.Trouble == "":
		return ""
	case c.gate == nil:
		return fmt.Sprintf("Cluster %s is stale since %s, and nothing of it is shown.", c.Name, since)
	}
	return fmt.Sprintf("Cluster %s is stale since %s. What is shown of it is from then, and cannot be decided now.", c.Name, since)
}

// tag is a cluster's name for a row, which only a fleet's pages need.
func (s *Server) tag(c cluster) string {
	if s.Fleet == nil {
		return ""
	}
	return c.Name
}

func (s *Server) showClusters(v *visit) error {
	v.live = &live{}
	return s.render(v, "clusters", "Clusters", s.clusters())
}

// toList is for a link to a member's inbox, or to one of its lists.
func toList(v *visit) error {
	list := v.PathValue("list")
	if !slices.Contains([]string{"proposals", "patches", "history"}, list) {
		list = ""
	}
	return v.redirect("/" + list + "?" + url.Values{"cluster": {v.PathValue("cluster")}}.Encode())
}
