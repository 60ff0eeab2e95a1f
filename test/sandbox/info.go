package sandbox

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
)

const infoFile = "sandbox.json"

// Info is the content of sandbox.json.
type Info struct {
	Kubeconfig      string       `json:"kubeconfig"`
	AgentKubeconfig string       `json:"agentKubeconfig"`
	Control         string       `json:"control"`
	URL             string       `json:"url"`
	Metrics         string       `json:"metrics"`
	SlackChannel    string       `json:"slackChannel"`
	SlackURL        string       `json:"slack"`
	GitHubURL       string       `json:"github"`
	Members         []MemberInfo `json:"members"`
}

// MemberInfo is what sandbox.json says of a member.
type MemberInfo struct {
	Name            string `json:"name"`
	Kubeconfig      string `json:"kubeconfig"`
	AgentKubeconfig string `json:"agentKubeconfig"`
	Metrics         string `json:"metrics"`
	Server          string `json:"server"`
}

// publish renames the file into place, so that whoever sees it can read all of it.
func (s *Sandbox) publish(context.Context) error {
	control := httptest.NewServer(s.controlAPI())
	s.control.add(func() {
		control.CloseClientConnections()
		control.Close()
	})
	s.Control = control.URL
	info := Info{
		Kubeconfig: s.Kubeconfig, AgentKubeconfig: s.AgentKubeconfig, Control: s.Control, URL: s.URL, Metrics: s.Metrics,
		SlackChannel: s.SlackChannel, SlackURL: s.SlackURL, GitHubURL: s.GitHubURL, Members: []MemberInfo{},
	}
	for _, m := range s.Members {
		info.Members = append(info.Members, MemberInfo{Name: m.Name, Kubeconfig: m.Kubeconfig, AgentKubeconfig: m.AgentKubeconfig, Metrics: m.Metrics, Server: m.Server})
	}
	content, err := json.MarshalIndent(info, "", "  ")
	if err != nil {
		return err
	}
	path := s.Path(infoFile)
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	s.control = append(s.control, func() error { return os.RemoveAll(path) })
	return os.Rename(path+".new", path)
}
