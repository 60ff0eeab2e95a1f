package gitops

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// The classes of fields whose drift matters too much to hide without the policy's consent.
const (
	classImage    = "image"
	classReplicas = "replicas"
	classRBAC     = "RBAC"
	classRouting  = "routing"
	classWebhook  = "webhook"
	classSecurity = "security context"
)

var (
	// sensitiveKinds are sensitive in all but their metadata, by group or by group and kind.
	sensitiveKinds = map[string]string{
		"rbac.authorization.k8s.io": classRBAC, "/ServiceAccount": classRBAC, "security.istio.io": classRBAC,
		"admissionregistration.k8s.io": classWebhook, "apiregistration.k8s.io": classWebhook,
		"/Service": classRouting, "/Endpoints": classRouting, "discovery.k8s.io": classRouting,
		"networking.k8s.io": classRouting, "gateway.networking.k8s.io": classRouting,
		"networking.istio.io": classRouting, "route.openshift.io": classRouting, "traefik.io": classRouting, "projectcontour.io": classRouting,
		"cilium.io": classRouting, "projectcalico.org": classRouting, "crd.projectcalico.org": classRouting,
	}
	// sensitiveMembers are sensitive wherever they occur, in custom resources too.
	sensitiveMembers = map[string]string{
		"image": classImage, "images": classImage, "imageName": classImage,
		"replicas": classReplicas, "minReplicas": classReplicas, "maxReplicas": classReplicas,
		"replicaCount": classReplicas, "minReplicaCount": classReplicas, "maxReplicaCount": classReplicas,
		"serviceAccount": classRBAC, "serviceAccountName": classRBAC, "automountServiceAccountToken": classRBAC, "rbac": classRBAC,
		"trafficRouting": classRouting, "ingress": classRouting,
		"webhook": classWebhook, "webhooks": classWebhook,
		"securityContext": classSecurity, "podSecurityContext": classSecurity, "containerSecurityContext": classSecurity,
		"hostNetwork": classSecurity, "hostPID": classSecurity, "hostIPC": classSecurity, "hostUsers": classSecurity, "hostPath": classSecurity,
	}
	// sensitiveKeys are the prefixes of labels and annotations that act as such fields do.
	sensitiveKeys = map[string]string{
		"rbac.authorization.k8s.io/": classRBAC, "pod-security.kubernetes.io/": classSecurity,
		"container.apparmor.security.beta.kubernetes.io/": classSecurity,
	}
)

// Sensitive returns the class of a field whose drift matters (image, replicas, RBAC, routing, webhook
// or security context), or "". A field that holds such a field, before or after, is of its class.
func Sensitive(target v1.ObjectRef, field v1.FieldChange) string {
	return classes{classImage, classReplicas, classRBAC, classRouting, classWebhook, classSecurity}.of(target, field)
}

// Privileged is Sensitive for the classes that grant power: RBAC, webhook and security context.
func Privileged(target v1.ObjectRef, field v1.FieldChange) string {
	return classes{classRBAC, classWebhook, classSecurity}.of(target, field)
}

// classes are those that are looked for, so that a field of one class cannot hide another below it.
type classes []string

func (c classes) only(class string) string {
	if slices.Contains(c, class) {
		return class
	}
	return ""
}

func (c classes) of(target v1.ObjectRef, field v1.FieldChange) string {
	segments := fieldpath.Split(field.Path)
	group := target.GroupVersionKind().Group
	class := c.only(sensitiveKinds[group] + sensitiveKinds[group+"/"+target.Kind])
	// Annotations steer ingress controllers, load balancers and cloud roles.
	annotated := (class == classRouting || target.Kind == "ServiceAccount") && fieldpath.Within(field.Path, "/metadata/annotations")
	if class != "" && (annotated || !fieldpath.Within(field.Path, "/metadata")) {
		return class
	}
	if class := c.in(segments); class != "" {
		return class
	}
	for _, value := range []string{field.Before, field.After} {
		var decoded any
		if json.Unmarshal([]byte(value), &decoded) != nil {
			continue
		}
		if class := c.below(segments, decoded); class != "" {
			return class
		}
	}
	return ""
}

func (c classes) in(segments []string) string {
	for i, segment := range segments {
		if i == 0 || (segments[i-1] != "labels" && segments[i-1] != "annotations") {
			if class := c.only(sensitiveMembers[segment]); class != "" {
				return class
			}
		} else if domain, _, ok := strings.Cut(segment, "/"); ok {
			return c.only(sensitiveKeys[domain+"/"])
		}
	}
	return ""
}

func (c classes) below(segments []string, value any) string {
	class := c.in(segments)
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if class == "" {
				class = c.below(append(slices.Clip(segments), key), value[key])
			}
		}
	case []any:
		for _, item := range value {
			if class == "" {
				class = c.below(segments, item)
			}
		}
	}
	return class
}
