package github

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/countersign/countersign/api/v1alpha1"
)

// proposalFile is on purpose no Kubernetes manifest: merging it into a repository that is synced must create nothing.
type proposalFile struct {
	Format   string `yaml:"format"`
	Cluster  string `yaml:"cluster"`
	Proposal string `yaml:"proposal"`
	UID      string `yaml:"uid"`
	Digest   string `yaml:"digest"`
	Spec     any    `yaml:"spec"`
	Preview  any    `yaml:"preview"`
}

// fileChange shows values as themselves, where the API has them as JSON in strings.
type fileChange struct {
	v1alpha1.ChangePreview

	Fields []fileField `json:"fields,omitempty"`
}

type fileField struct {
	Path       string          `json:"path"`
	Before     json.RawMessage `json:"before,omitempty"`
	After      json.RawMessage `json:"after,omitempty"`
	SideEffect bool            `json:"sideEffect,omitempty"`
}

func (v *visit) filePath() string {
	return fmt.Sprintf("proposals/%s/%s.yaml", v.channel.Cluster, v.p.Ref.UID)
}

// file returns the whole Proposal and its whole preview.
func (v *visit) file() (string, error) {
	var preview []fileChange
	for _, change := range v.p.Previews() {
		shown := fileChange{ChangePreview: change}
		for _, f := range change.Fields {
			shown.Fields = append(shown.Fields, fileField{Path: f.Path, Before: json.RawMessage(f.Before), After: json.RawMessage(f.After), SideEffect: f.SideEffect})
		}
		preview = append(preview, shown)
	}

	// Going through JSON gives the fields the names that they have in the API.
	var tree []any
	raw, err := json.Marshal([]any{v.p.Spec, preview})
	if err == nil {
		err = kubejson.Unmarshal(raw, &tree)
	}
	var text strings.Builder
	if err == nil {
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		err = encoder.Encode(proposalFile{
			Format: "countersign.dev/proposal-file/v1", Cluster: v.channel.Cluster, Proposal: v.p.Ref.Key().String(),
			UID: string(v.p.Ref.UID), Digest: v.p.Digest, Spec: tree[0], Preview: tree[1],
		})
	}
	if err != nil {
		return "", fmt.Errorf("writing Proposal %s as a file: %w", v.p.Ref.Key(), err)
	}
	return text.String(), nil
}
