package target

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
)

// These bound the memory that schemas take: one document is read at a time, and only its structure is kept.
const (
	maxDocument   = 32 << 20
	keptDocuments = 8
)

// ErrNoSchema marks a kind or a list that the cluster's OpenAPI does not describe.
var ErrNoSchema = errors.New("the cluster's schema")

// Schemas says how lists merge, from the cluster's OpenAPI. client-go's own reader has no bound, and takes no context.
type Schemas struct {
	server  rest.Interface
	reading *semaphore.Weighted
	// documents are kept by their address, which holds a hash of their content.
	documents *lru.Cache
}

// NewSchemas reads through a client for the API server's root, such as discovery's.
func NewSchemas(server rest.Interface) *Schemas {
	return &Schemas{server: server, reading: semaphore.NewWeighted(1), documents: lru.New(keptDocuments)}
}

type document struct {
	Components struct {
		Schemas map[string]*node `json:"schemas"`
	} `json:"components"`
}

// node is the part of a schema that says where the lists are, and how they merge.
type node struct {
	Ref        string                    `json:"$ref"`
	AllOf      []*node                   `json:"allOf"`
	Type       string                    `json:"type"`
	Properties map[string]*node          `json:"properties"`
	Additional additional                `json:"additionalProperties"`
	Items      *node                     `json:"items"`
	Schemaless bool                      `json:"x-kubernetes-preserve-unknown-fields"`
	ListType   string                    `json:"x-kubernetes-list-type"`
	Keys       []string                  `json:"x-kubernetes-list-map-keys"`
	Kinds      []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// additional is a schema, true or false.
type additional struct{ schema *node }

func (a *additional) UnmarshalJSON(raw []byte) error {
	switch string(raw) {
	case "true":
		a.schema = &node{Schemaless: true}
	case "false":
	default:
		return json.Unmarshal(raw, &a.schema)
	}
	return nil
}

// Lookups returns a source of each kind's lists for one request. It asks the API server only once it is used.
func (s *Schemas) Lookups(ctx context.Context) func(v1alpha1.TargetRef) patch.Lookup {
	var index struct {
		Paths map[string]struct {
			ServerRelativeURL string `json:"serverRelativeURL"`
		} `json:"paths"`
	}
	return func(ref v1alpha1.TargetRef) patch.Lookup {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		return func(at []string) (keys v1alpha1.ListKeys, err error) {
			if index.Paths == nil {
				if err := s.read(ctx, "/openapi/v3", &index); err != nil {
					return keys, err
				}
			}
			group := path.Join("apis", kind.Group, kind.Version)
			if kind.Group == "" {
				group = path.Join("api", kind.Version)
			}
			found := &document{}
			if entry, listed := index.Paths[group]; listed {
				if found, err = s.document(ctx, entry.ServerRelativeURL); err != nil {
					return keys, err
				}
			}
			return found.list(kind, at)
		}
	}
}

func (s *Schemas) document(ctx context.Context, address string) (*document, error) {
	if kept, ok := s.documents.Get(address); ok {
		return kept.(*document), nil
	}
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("waiting to read the cluster's schema: %w", err)
	}
	defer s.reading.Release(1)
	found := &document{}
	if err := s.read(ctx, address, found); err != nil {
		return nil, err
	}
	s.documents.Add(address, found)
	return found, nil
}

func (s *Schemas) read(ctx context.Context, address string, into any) error {
	body, err := s.server.Get().RequestURI(address).SetHeader("Accept", "application/json").Stream(ctx)
	if err != nil {
		return fmt.Errorf("reading the cluster's schema at %s: %w", address, err)
	}
	defer body.Close()
	limited := &io.LimitedReader{R: body, N: maxDocument}
	if err := json.NewDecoder(limited).Decode(into); err != nil && limited.N == 0 {
		return fmt.Errorf("%w at %s takes more than %d MiB", ErrNoSchema, address, maxDocument>>20)
	} else if err != nil {
		return fmt.Errorf("reading the cluster's schema at %s: %w", address, err)
	}
	return nil
}

func (d *document) list(kind schema.GroupVersionKind, at []string) (v1alpha1.ListKeys, error) {
	var current *node
	for _, candidate := range d.Components.Schemas {
		if candidate != nil && slices.Contains(candidate.Kinds, metav1.GroupVersionKind(kind)) {
			current = candidate
		}
	}
	if current == nil {
		return v1alpha1.ListKeys{}, fmt.Errorf("%w has no kind %s in %s", ErrNoSchema, kind.Kind, kind.GroupVersion())
	}
	for _, segment := range at {
		if current != nil {
			current = d.resolve(current).child(segment)
		}
	}
	switch {
	case current == nil || current.Type != "array" && !current.Schemaless:
		return v1alpha1.ListKeys{}, fmt.Errorf("%w of %s has no list at %s", ErrNoSchema, kind.Kind, fieldpath.Join(at...))
	case current.ListType == "":
		return v1alpha1.ListKeys{Type: v1alpha1.ListAtomic}, nil
	}
	return v1alpha1.ListKeys{Type: current.ListType, Keys: current.Keys}, nil
}

// resolve follows a reference. The API server wraps one in allOf to give it a description.
func (d *document) resolve(n *node) *node {
	if len(n.AllOf) == 1 && n.AllOf[0] != nil && n.AllOf[0].Ref != "" {
		n = n.AllOf[0]
	}
	if target := d.Components.Schemas[strings.TrimPrefix(n.Ref, "#/components/schemas/")]; target != nil {
		return target
	}
	return n
}

func (n *node) child(segment string) *node {
	switch {
	case segment == patch.AnyItem && n.Items != nil:
		return n.Items
	case n.Properties[segment] != nil:
		return n.Properties[segment]
	case n.Additional.schema != nil:
		return n.Additional.schema
	case n.Schemaless:
		return &node{Schemaless: true}
	}
	return nil
}
