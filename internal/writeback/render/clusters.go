package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	clusterNameSelector  = "configsync.gke.io/cluster-name-selector"
	clusterLabelSelector = "configmanagement.gke.io/cluster-selector"
	// unlisted stands for the clusters that a repository does not name. They have no labels.
	unlisted = "any cluster without a Cluster object"
)

// fleet is what a Config Sync repository says of the clusters that read it.
type fleet struct {
	clusters   map[string]labels.Set
	selectors  map[string]labels.Selector
	namespaces map[string][]Object // each may be declared once for each cluster
}

// selectClusters sets Excluded and Clusters. Without the name of this cluster nothing is excluded, and every cluster is another.
func selectClusters(objects []Object, this string) ([]Object, error) {
	f, err := fleetOf(objects)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(f.clusters))
	for i, object := range objects {
		if err := f.check(object); err != nil {
			return nil, err
		}
		objects[i].Excluded = this != "" && !f.gets(this, object)
		for _, name := range names {
			if !strings.EqualFold(name, this) && f.gets(name, object) {
				objects[i].Clusters = append(objects[i].Clusters, name)
			}
		}
		if _, byLabels := selectorOf(object, clusterLabelSelector); byLabels && f.gets(unlisted, object) {
			objects[i].Clusters = append(objects[i].Clusters, unlisted)
		}
	}
	return objects, nil
}

func selectorOf(object Object, annotation string) (selector string, ok bool) {
	selector, ok = Map(object.Value, "metadata", "annotations")[annotation].(string)
	return selector, ok
}

// namedBy returns the clusters that an object's own annotation lists.
func namedBy(object Object) []string {
	list, _ := selectorOf(object, clusterNameSelector)
	return strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
}

func fleetOf(objects []Object) (f fleet, err error) {
	f = fleet{clusters: map[string]labels.Set{}, selectors: map[string]labels.Selector{}, namespaces: map[string][]Object{}}
	for _, object := range objects {
		for _, cluster := range namedBy(object) {
			if _, known := f.clusters[cluster]; !known {
				f.clusters[cluster] = nil
			}
		}
		name := Text(object.Value, "metadata", "name")
		switch Text(object.Value, "apiVersion") + " " + Text(object.Value, "kind") {
		case "v1 Namespace":
			f.namespaces[name] = append(f.namespaces[name], object)
		case "clusterregistry.k8s.io/v1alpha1 Cluster":
			var own labels.Set
			err = convert(Map(object.Value, "metadata", "labels"), &own)
			f.clusters[name] = own
		case "configmanagement.gke.io/v1 ClusterSelector":
			var selector metav1.LabelSelector
			if err = convert(Map(object.Value, "spec", "selector"), &selector); err == nil {
				f.selectors[name], err = metav1.LabelSelectorAsSelector(&selector)
			}
		}
		if err != nil {
			return f, fmt.Errorf("%s %s: %w", Text(object.Value, "kind"), name, err)
		}
	}
	return f, nil
}

// check refuses the selectors at which Config Sync stops syncing.
func (f fleet) check(object Object) error {
	_, byName := selectorOf(object, clusterNameSelector)
	selector, byLabels := selectorOf(object, clusterLabelSelector)
	switch kind, name := Text(object.Value, "kind"), Text(object.Value, "metadata", "name"); {
	case byName && byLabels:
		return fmt.Errorf("%s %s has both %s and %s", kind, name, clusterNameSelector, clusterLabelSelector)
	case byLabels && f.selectors[selector] == nil:
		return fmt.Errorf("%s %s names the ClusterSelector %s, which is not declared", kind, name, selector)
	}
	return nil
}

// gets reports whether an object goes to a cluster. One whose namespace is excluded does not.
func (f fleet) gets(cluster string, object Object) bool {
	selects := func(object Object) bool {
		if _, byName := selectorOf(object, clusterNameSelector); byName {
			return slices.Contains(namedBy(object), strings.ToLower(cluster))
		}
		name, _ := selectorOf(object, clusterLabelSelector)
		return f.selectors[name] == nil || f.selectors[name].Matches(f.clusters[cluster])
	}
	namespaces := f.namespaces[Text(object.Value, "metadata", "namespace")]
	return selects(object) && (namespaces == nil || slices.ContainsFunc(namespaces, selects))
}
