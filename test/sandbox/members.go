package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/fleet"
)

// MemberUp is the hub's gauge of each member's health.
const MemberUp = "countersign_fleet_member_up"

// Member is a further installation, and the line over which the hub reaches its API server.
type Member struct {
	*Installation
	*Line
}

func (s *Sandbox) planMembers() {
	for i := range s.options.Members {
		s.role.Store(fleet.RoleHub)
		in := &Installation{Name: fmt.Sprint("member-", i+1), sandbox: s, options: s.options}
		in.options.Dir, in.options.Flags = s.Path(in.Name), s.options.MemberFlags
		in.options.Command, in.options.Provider, in.options.Replicas = nil, nil, 0
		if i < s.options.Members-s.options.Unjoined {
			in.role.Store(fleet.RoleMember)
		}
		s.Members = append(s.Members, &Member{Installation: in})
	}
}

// NewLine opens a further line to the member's API server, until the sandbox stops.
func (m *Member) NewLine() (*Line, error) {
	line, err := newLine(m.Cluster.ControlPlane.GetAPIServer().HostPort())
	if err == nil {
		m.undo = append(m.undo, line.close)
	}
	return line, err
}

func (s *Sandbox) joinMembers(ctx context.Context) error {
	return sideBySide(s.Members[:len(s.Members)-s.options.Unjoined], func(m *Member) error {
		if err := m.Join(ctx); err != nil {
			return err
		}
		return s.AwaitMember(ctx, m.Name, true)
	})
}

// Join runs countersign fleet join over the member's line, once both servers have said what they are.
func (m *Member) Join(ctx context.Context, flags ...string) error {
	hub := m.sandbox.Installation
	if err := sideBySide([]*Installation{hub, m.Installation}, func(in *Installation) error { return in.awaitProfile(ctx) }); err != nil {
		return err
	}
	args := append([]string{"fleet", "join", "--kubeconfig=" + hub.Kubeconfig, "--member-kubeconfig=" + m.Kubeconfig, "--server=" + m.Server}, flags...)
	if output, err := exec.CommandContext(ctx, hub.options.Program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("joining %s: %w\n%s", m.Name, err, output)
	}
	return nil
}

func (in *Installation) awaitProfile(ctx context.Context) error {
	return Await(ctx, "the profile of "+in.Name, func(ctx context.Context) (bool, error) {
		profile, err := fleet.ReadProfile(ctx, in.Cluster.Client, Namespace)
		return profile.Cluster != "" && profile.Role == in.Role(), client.IgnoreNotFound(err)
	})
}

// AwaitMember returns once each of the hub's replicas reports a member as up, or as stale.
func (s *Sandbox) AwaitMember(ctx context.Context, name string, up bool) error {
	pages := []string{s.Metrics}
	for _, r := range s.Replicas {
		pages = append(pages, "http://"+r.Metrics+"/metrics")
	}
	return Await(ctx, fmt.Sprintf("the hub to report %s as up=%t", name, up), func(ctx context.Context) (bool, error) {
		return !slices.ContainsFunc(pages, func(page string) bool {
			metrics, _ := ReadMetrics(ctx, http.DefaultClient, page) // A hub that does not answer reports nothing.
			return !slices.ContainsFunc(metrics[MemberUp].GetMetric(), func(m *dto.Metric) bool {
				return hasLabel(m, name) && (m.GetGauge().GetValue() == 1) == up
			})
		}), nil
	})
}

func (s *Sandbox) installations() []*Installation {
	all := []*Installation{s.Installation}
	for _, m := range s.Members {
		all = append(all, m.Installation)
	}
	return all
}

// find takes no name for the sandbox's own cluster.
func (s *Sandbox) find(cluster string) (*Installation, error) {
	if cluster == "" || cluster == s.Name {
		return s.Installation, nil
	}
	m, err := s.member(cluster)
	if err != nil {
		return nil, err
	}
	return m.Installation, nil
}

func (s *Sandbox) member(name string) (*Member, error) {
	for _, m := range s.Members {
		if m.Name == name {
			return m, nil
		}
	}
	return nil, fmt.Errorf("cluster %q is none of the sandbox's %d members", name, len(s.Members))
}
