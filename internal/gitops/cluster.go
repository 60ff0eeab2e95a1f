package gitops

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// Kind is a kind that a tool reads.
type Kind struct {
	// Tool is the tool that it belongs to.
	Tool v1.Tool
	// Name is the kind's name.
	Name string
	// Resource is where the API serves it.
	Resource schema.GroupVersionResource
	// Manages returns the Key of each object in an owner's inventory. It is nil for a kind that is no owner.
	Manages func(*unstructured.Unstructured) []string
	// Status holds the paths of the status fields that matter. Changes to others are not announced.
	Status []string
}

// ConfigMaps is the kind of settings, values and variables.
var ConfigMaps = &Kind{Name: "ConfigMap", Resource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}}

// Definitions is the kind of CRDs.
var Definitions = &Kind{
	Name:     "CustomResourceDefinition",
	Resource: schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
}

// Cluster reads objects. A kind that is not installed has none. Results must not be changed.
type Cluster interface {
	// Get returns nil if there is no such object.
	Get(ctx context.Context, kind *Kind, namespace, name string) (*unstructured.Unstructured, error)
	// List returns the objects of all namespaces.
	List(ctx context.Context, kind *Kind) ([]*unstructured.Unstructured, error)
	// Managing returns the owners whose inventory holds a Key.
	Managing(ctx context.Context, kind *Kind, key string) ([]*unstructured.Unstructured, error)
}

// Unreadable reports whether asking again soon will not help, so that the failure belongs in the verdict.
func Unreadable(err error) bool { return apierrors.IsForbidden(err) }

// KeyOf returns an object's Key.
func KeyOf(obj *unstructured.Unstructured) string {
	return Key(obj.GroupVersionKind().Group, obj.GetKind(), obj.GetNamespace(), obj.GetName())
}

// The timeouts keep an API server that hangs, such as a distant hub's, from holding up a write for good.
const (
	getTimeout  = 10 * time.Second
	listTimeout = 30 * time.Second
)

// Direct is a Cluster that asks the API server each time.
type Direct struct {
	client dynamic.Interface
}

// NewCluster returns a Cluster without a cache.
func NewCluster(config *rest.Config) (*Direct, error) {
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		config.QPS = -1 // The API server's own fairness is the limit, as for the controllers' clients.
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	return &Direct{client: client}, nil
}

// Reach makes the smallest request that shows whether a kind is installed and may be listed.
func (d *Direct) Reach(ctx context.Context, kind *Kind) error {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	_, err := d.client.Resource(kind.Resource).List(ctx, metav1.ListOptions{Limit: 1})
	return err
}

// Get implements Cluster.
func (d *Direct) Get(ctx context.Context, kind *Kind, namespace, name string) (*unstructured.Unstructured, error) {
	// Names come from labels and annotations, where anyone may write anything.
	if name == "" || len(rest.IsValidPathSegmentName(name))+len(rest.IsValidPathSegmentName(namespace)) > 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	obj, err := d.client.Resource(kind.Resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

// List implements Cluster.
func (d *Direct) List(ctx context.Context, kind *Kind) ([]*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := d.client.Resource(kind.Resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// Managing implements Cluster.
func (d *Direct) Managing(ctx context.Context, kind *Kind, key string) ([]*unstructured.Unstructured, error) {
	objects, err := d.List(ctx, kind)
	if err != nil {
		return nil, err
	}
	return Fixed(objects).Managing(ctx, kind, key)
}

// Fixed is a Cluster that holds just these objects, for work without an API server.
type Fixed []*unstructured.Unstructured

// Get implements Cluster.
func (f Fixed) Get(_ context.Context, kind *Kind, namespace, name string) (*unstructured.Unstructured, error) {
	for _, obj := range f {
		if KeyOf(obj) == Key(kind.Resource.Group, kind.Name, namespace, name) {
			return obj, nil
		}
	}
	return nil, nil
}

// List implements Cluster.
func (f Fixed) List(_ context.Context, kind *Kind) ([]*unstructured.Unstructured, error) {
	return slices.DeleteFunc(slices.Clone(f), func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() != kind.Name || obj.GroupVersionKind().Group != kind.Resource.Group
	}), nil
}

// Managing implements Cluster.
func (f Fixed) Managing(ctx context.Context, kind *Kind, key string) ([]*unstructured.Unstructured, error) {
	objects, err := f.List(ctx, kind)
	return slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool { return !slices.Contains(kind.Manages(obj), key) }), err
}
