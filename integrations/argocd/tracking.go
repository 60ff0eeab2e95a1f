package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

const (
	trackingAnnotation     = "argocd.argoproj.io/tracking-id"
	installationAnnotation = "argocd.argoproj.io/installation-id"
	defaultInstanceLabel   = "app.kubernetes.io/instance"
	// ownInstanceLabel is the usual replacement for the default. Unlike that one, only Argo CD sets it.
	ownInstanceLabel = "argocd.argoproj.io/instance"
)

// marks are what Argo CD left on an object.
type marks struct {
	// instance is the Application that the object names, as name or namespace_name.
	instance string
	// tracked is set if the name comes from a tracking id that describes this very object.
	tracked bool
	// copied is set if the tracking id describes another object.
	copied bool
}

func marksOf(live *unstructured.Unstructured) marks {
	if id := strings.SplitN(live.GetAnnotations()[trackingAnnotation], ":", 3); len(id) == 3 {
		// A cluster-scoped object's id holds the Application's destination namespace.
		namespace, name, _ := strings.Cut(id[2], "/")
		if id[1] != live.GroupVersionKind().Group+"/"+live.GetKind() || name != live.GetName() || (live.GetNamespace() != "" && namespace != live.GetNamespace()) {
			return marks{copied: true}
		}
		return marks{instance: id[0], tracked: true}
	}
	// Charts set the default label too, so it names an Application only on an object that Argo CD wrote.
	managers := applier.Managers
	if live.GroupVersionKind().Group == api.Group {
		managers = []string{syncManager} // The others write every Application's status, whoever made it.
	}
	if slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return slices.Contains(managers, entry.Manager) }) {
		return marks{instance: cmp.Or(live.GetLabels()[ownInstanceLabel], live.GetLabels()[defaultInstanceLabel])}
	}
	return marks{}
}

func (t *Tool) named(instance string) v1.GitOpsOwner {
	namespace, name, qualified := strings.Cut(instance, "_")
	if !qualified {
		namespace, name = t.namespace(), instance
	}
	return v1.GitOpsOwner{Tool: v1.ToolArgoCD, Kind: applications.Name, Namespace: namespace, Name: name}
}

// isInstance reports whether Argo CD would write this name on the Application's objects.
func isInstance(app *unstructured.Unstructured, instance string) bool {
	home := gitops.Read[string](app, "/status/controllerNamespace")
	return instance == app.GetNamespace()+"_"+app.GetName() || (instance == app.GetName() && (home == "" || home == app.GetNamespace()))
}

// resource is an item of an Application's status.resources.
type resource struct {
	Group, Kind, Namespace, Name, Status string
	Hook, RequiresPruning                bool
}

func (r resource) key() string { return gitops.Key(r.Group, r.Kind, r.Namespace, r.Name) }

func resourcesOf(app *unstructured.Unstructured) []resource {
	return gitops.Read[[]resource](app, "/status/resources")
}

func inventory(app *unstructured.Unstructured) []string {
	var keys []string
	for _, r := range resourcesOf(app) {
		keys = append(keys, r.key())
	}
	if controller := metav1.GetControllerOf(app); controller != nil && controller.Kind == applicationSets.Name {
		keys = append(keys, generatedBy(app.GetNamespace(), controller.Name))
	}
	return keys
}

func listing(app, live *unstructured.Unstructured) (resource, bool) {
	key := gitops.KeyOf(live)
	for _, r := range resourcesOf(app) {
		if r.key() == key {
			return r, true
		}
	}
	return resource{}, false
}

// deploysHere reports whether an Application's destination is the cluster that holds the targets.
func (t *Tool) deploysHere(app *unstructured.Unstructured, at site) bool {
	destination := cmp.Or(gitops.Read[string](app, "/spec/destination/server"), gitops.Read[string](app, "/spec/destination/name"))
	same := func(known string) bool { return strings.TrimSuffix(known, "/") == strings.TrimSuffix(destination, "/") }
	if slices.ContainsFunc([]string{"", "in-cluster", "https://kubernetes.default.svc"}, same) {
		return !at.hub
	}
	return slices.ContainsFunc(t.Destinations, same)
}

// search gathers the claims on one object.
type search struct {
	tool  *Tool
	live  *unstructured.Unstructured
	marks marks

	claims []gitops.Claim
	// explained is set once the marks are accounted for.
	explained bool
	// doubt is the best account so far of why they are not.
	doubt gitops.Claim
}

// Claims implements gitops.Tool. An Application that lists an object claims it even without marks:
// CRDs never get any, and other objects only at the next sync.
func (t *Tool) Claims(ctx context.Context, live *unstructured.Unstructured) ([]gitops.Claim, error) {
	s := &search{tool: t, live: live, marks: marksOf(live)}
	s.suspect(false, "it is not on this cluster. If a hub cluster's Argo CD manages this one, give Countersign a read-only kubeconfig for the hub")
	if t.Hub != nil {
		s.suspect(false, "it is neither on this cluster nor on the hub")
	}
	for _, at := range t.sites() {
		switch err := s.visit(ctx, at); {
		case at.outOfReach(err) && at.hub:
			s.suspect(false, "the hub cluster cannot be read. Check the hub's kubeconfig and its rights")
		case at.outOfReach(err):
			s.suspect(false, "Applications may not be read. Allow get, list and watch on applications.argoproj.io")
		case err != nil:
			return nil, err
		}
	}
	// A label is too weak to stand against an Application that lists the object.
	if s.marks.instance != "" && !s.explained && (s.marks.tracked || len(s.claims) == 0) {
		s.claims = append(s.claims, s.doubt)
	}
	return s.claims, nil
}

func (s *search) suspect(denied bool, why string) {
	named := s.tool.named(s.marks.instance)
	s.doubt = gitops.Claim{Named: named, Denied: denied, Doubt: fmt.Sprintf("The object is tracked by %s, but %s.", gitops.Name(named), why)}
}

func (s *search) visit(ctx context.Context, at site) error {
	candidates, listErr := at.Managing(ctx, applications, gitops.KeyOf(s.live))
	if listErr != nil && !gitops.Unreadable(listErr) {
		return listErr
	}
	keys := []v1.GitOpsOwner{}
	for _, app := range candidates {
		keys = append(keys, v1.GitOpsOwner{Namespace: app.GetNamespace(), Name: app.GetName()})
	}
	// The named Application is read even if no index has it yet, or listing is not allowed.
	if named := s.tool.named(s.marks.instance); named.Name != "" {
		if key := (v1.GitOpsOwner{Namespace: named.Namespace, Name: named.Name}); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		app, err := at.Get(ctx, applications, key.Namespace, key.Name)
		if err == nil && app != nil {
			err = s.consider(ctx, at, app)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *search) consider(ctx context.Context, at site, app *unstructured.Unstructured) error {
	named := isInstance(app, s.marks.instance)
	entry, listed := listing(app, s.live)
	switch here := s.tool.deploysHere(app, at); {
	case !here && named:
		s.suspect(true, "the Application of that name deploys to another cluster, or to this one under a name that Countersign was not given")
		return nil
	case !listed && named:
		s.suspect(true, "that Application does not list it in status.resources")
		return nil
	case !here || !listed:
		return nil
	case entry.Hook || (s.marks.copied && entry.Status == ""):
		// Hooks and copies are listed, but never compared with Git.
		s.explained = s.explained || named
		return nil
	}
	found, err := s.tool.load(ctx, at, app)
	if err != nil {
		return err
	}
	settings := found.Behaviour.(*application).settings
	if installation := s.live.GetAnnotations()[installationAnnotation]; s.marks.tracked && !settings.recognises(installation) {
		if named {
			s.suspect(true, "its installation id is not that of the Argo CD that has this Application, so another Argo CD manages it too")
			return nil
		}
	} else if named || settings.tracksByLabel() {
		s.explained = true
	}
	s.claims = append(s.claims, gitops.Claim{Found: found})
	return nil
}
