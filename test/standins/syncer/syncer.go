// Package syncer plays Flux for plain folders of YAML: it applies each Kustomization from the GitHub
// stand-in with Flux's own apply engine, honours spec.ignore, and reports as Flux does.
package syncer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/object"
	"github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/test/standins/github"
)

const group = "kustomize.toolkit.fluxcd.io"

// Syncer syncs when it is told to.
type Syncer struct {
	Client client.Client
	GitHub *github.Server
}

type kustomizationSpec struct {
	Path      string `json:"path"`
	SourceRef struct {
		Name string `json:"name"`
	} `json:"sourceRef"`
	Ignore []struct {
		Paths  []string            `json:"paths"`
		Target *kustomize.Selector `json:"target"`
	} `json:"ignore"`
}

type status struct {
	ObservedGeneration  int64              `json:"observedGeneration"`
	Conditions          []metav1.Condition `json:"conditions"`
	LastAppliedRevision string             `json:"lastAppliedRevision,omitempty"`
	Artifact            map[string]string  `json:"artifact,omitempty"`
	Inventory           *inventory         `json:"inventory,omitempty"`
}

type inventory struct {
	Entries []map[string]string `json:"entries"`
}

// Sync applies one Kustomization at the head of main.
func (s Syncer) Sync(ctx context.Context, key client.ObjectKey) error {
	owner, err := s.get(ctx, group, "Kustomization", key)
	if err != nil {
		return err
	}
	var spec kustomizationSpec
	fields, _, _ := unstructured.NestedMap(owner.Object, "spec")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec); err != nil {
		return err
	}
	source, err := s.get(ctx, "source.toolkit.fluxcd.io", "GitRepository", client.ObjectKey{Namespace: key.Namespace, Name: spec.SourceRef.Name})
	if err != nil {
		return err
	}
	url, _, _ := unstructured.NestedString(source.Object, "spec", "url")
	repository := strings.TrimSuffix(strings.TrimPrefix(url, s.GitHub.URL+"/"), ".git")
	commit := s.GitHub.Branches(repository)["main"]
	objects, err := s.read(repository, commit, spec.Path)
	if err != nil {
		return err
	}

	manager := ssa.NewResourceManager(s.Client, nil, ssa.Owner{Field: "kustomize-controller", Group: group})
	manager.SetOwnerLabels(objects, key.Name, key.Namespace)
	options, applied := ssa.DefaultApplyOptions(), &inventory{}
	for _, rule := range spec.Ignore {
		ignore := jsondiff.IgnoreRule{Paths: rule.Paths}
		if t := rule.Target; t != nil {
			ignore.Selector = &jsondiff.Selector{Group: t.Group, Version: t.Version, Kind: t.Kind, Name: t.Name, Namespace: t.Namespace}
		}
		options.DriftIgnoreRules = append(options.DriftIgnoreRules, ignore)
	}
	if _, err := manager.ApplyAll(ctx, objects, options); err != nil {
		return fmt.Errorf("applying Kustomization %s: %w", key, err)
	}
	for _, o := range objects {
		applied.Entries = append(applied.Entries, map[string]string{"id": object.UnstructuredToObjMetadata(o).String(), "v": o.GroupVersionKind().Version})
	}
	revision := "main@sha1:" + commit
	return errors.Join(
		s.report(ctx, source, status{Artifact: map[string]string{"revision": revision}}),
		s.report(ctx, owner, status{LastAppliedRevision: revision, Inventory: applied}))
}

func (s Syncer) get(ctx context.Context, group, kind string, key client.ObjectKey) (*unstructured.Unstructured, error) {
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": kind}}
	return o, s.Client.Get(ctx, key, o)
}

func (s Syncer) read(repository, commit, dir string) ([]*unstructured.Unstructured, error) {
	names, err := s.GitHub.Git(repository, "ls-tree", "-r", "--name-only", commit, path.Clean(dir))
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for name := range strings.FieldsSeq(names) {
		if path.Ext(name) != ".yaml" {
			continue
		}
		content, err := s.GitHub.File(repository, commit, name)
		if err != nil {
			return nil, err
		}
		some, err := ssautils.ReadObjects(strings.NewReader(content))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		objects = append(objects, some...)
	}
	return objects, nil
}

func (s Syncer) report(ctx context.Context, o *unstructured.Unstructured, now status) error {
	now.ObservedGeneration = o.GetGeneration()
	now.Conditions = []metav1.Condition{{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Succeeded", ObservedGeneration: o.GetGeneration(), LastTransitionTime: o.GetCreationTimestamp(),
	}}
	body, err := json.Marshal(map[string]status{"status": now})
	if err != nil {
		return err
	}
	return s.Client.Status().Patch(ctx, o, client.RawPatch(types.MergePatchType, body))
}
