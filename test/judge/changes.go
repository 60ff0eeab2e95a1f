package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// change sets one field of an object.
type change struct {
	what   string
	owner  *owner
	target object
	// path names list items by position.
	path  []string
	value any
}

const newVariable = "EXTRA_HINT"

var podTemplates = map[string]string{
	"Deployment.apps": "spec.template", "StatefulSet.apps": "spec.template", "DaemonSet.apps": "spec.template", "CronJob.batch": "spec.jobTemplate.spec.template",
}

// changesTo returns what an agent might propose for an owner's workloads, and for one of its ConfigMaps. An agent leaves alone
// hooks, which do not stay in the cluster, the replicas of what an autoscaler scales, and values that come from a Secret.
func changesTo(o *owner, objects []object, random *rand.Rand) (changes []change) {
	var keys []change
	for _, target := range objects {
		annotations := members(target, "metadata.annotations")
		if annotations["helm.sh/hook"] != nil || annotations["argocd.argoproj.io/hook"] != nil || isSecret(nameOf(target)) {
			continue
		}
		if pod := podTemplates[text(target, "kind")+"."+groupOf(target)]; pod != "" && len(list(target, pod+".spec.containers")) > 0 {
			changes = append(changes, workloadChanges(o, target, pod, autoscaled(target, objects), random)...)
		}
		data := members(target, "data")
		for _, key := range sorted(data) {
			if value, _ := data[key].(string); text(target, "kind") == "ConfigMap" && isPlain(value) {
				keys = append(keys, change{"ConfigMap key", o, target, []string{"data", key}, another(value)})
			}
		}
	}
	if changes != nil && keys != nil {
		changes = append(changes, keys[random.IntN(len(keys))])
	}
	return changes
}

func isPlain(value string) bool {
	return value != "" && !strings.ContainsAny(value, "\n{") && !isSecret(value)
}

func isSecret(value string) bool {
	return strings.Contains(value, madeUp) || strings.Contains(value, "ENC[")
}

func autoscaled(workload object, objects []object) bool {
	return slices.ContainsFunc(objects, func(o object) bool {
		return text(o, "spec.scaleTargetRef.name") == text(workload, "metadata.name")
	})
}

func workloadChanges(o *owner, workload object, pod string, autoscaled bool, random *rand.Rand) (changes []change) {
	add := func(what, path string, value any) {
		c := change{what, o, workload, strings.Split(path, "."), value}
		if !bytes.Equal(encode(c.expected()), encode(workload)) && !isSecret(string(encode(c.patch()))) {
			changes = append(changes, c)
		}
	}
	if kind := text(workload, "kind"); (kind == "Deployment" || kind == "StatefulSet") && !autoscaled {
		add("replicas", "spec.replicas", at[float64](workload, "spec.replicas")+2)
	}
	add("annotation", pod+".metadata.annotations.example-note", "checked")
	containers := list(workload, pod+".spec.containers")
	i := random.IntN(len(containers))
	in := fmt.Sprintf("%s.spec.containers.%d.", pod, i)
	if image, _, _ := strings.Cut(text(containers[i], "image"), "@"); isPlain(image) {
		if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
			image = image[:colon]
		}
		add("image", in+"image", image+":9.10")
	}
	add("cpu request", in+"resources.requests.cpu", "137m")
	add("memory limit", in+"resources.limits.memory", "3210Mi")
	env := list(containers[i], "env")
	add("new variable", in+"env."+strconv.Itoa(len(env)), object{"name": newVariable, "value": "on"})
	for _, j := range random.Perm(len(env)) {
		if value := text(env[j], "value"); isPlain(value) {
			add("variable", in+"env."+strconv.Itoa(j)+".value", another(value))
			break
		}
	}
	return changes
}

// another returns a different value of the same sort.
func another(value string) string {
	if n, err := strconv.Atoi(value); err == nil {
		return strconv.Itoa(n + 1)
	}
	return cmp.Or(map[string]string{"true": "false", "false": "true"}[value], value+"-2")
}

// made returns a value with the change made.
func made(value any, path []string, leaf any) any {
	if len(path) == 0 {
		return leaf
	}
	parent, isMap := value.(object)
	if i, err := strconv.Atoi(path[0]); err == nil && !isMap {
		items, _ := value.([]any)
		if i == len(items) {
			return append(items, leaf)
		}
		items[i] = made(items[i], path[1:], leaf)
		return items
	}
	if parent == nil {
		parent = object{}
	}
	parent[path[0]] = made(parent[path[0]], path[1:], leaf)
	return parent
}

func valueAt(value any, path []string) any {
	for _, key := range path {
		items, _ := value.([]any)
		parent, _ := value.(object)
		if i, err := strconv.Atoi(key); err == nil && i < len(items) {
			value = items[i]
		} else {
			value = parent[key]
		}
	}
	return value
}

// expected returns the target after the change.
func (c change) expected() object {
	return made(clone(c.target), c.path, c.value).(object)
}

// patch returns the ObjectPatch that asks for the change.
func (c change) patch() object {
	spec := object{"targetRef": object{"apiVersion": c.target["apiVersion"], "kind": c.target["kind"], "name": text(c.target, "metadata.name")}}
	if i := slices.Index(c.path, "containers"); i < 2 {
		spec["patch"] = made(object{c.path[0]: object{}}, c.path, c.value)
	} else {
		// An operation replaces a field that is there, or adds a whole member of the container.
		op, path := "replace", c.path
		if valueAt(c.target, path) == nil {
			op, path = "add", path[:i+3]
		}
		operation := object{
			"op": op, "path": "/" + strings.Join(slices.Concat(path[:i+1], []string{"@"}, path[i+2:]), "/"), "value": valueAt(c.expected(), path),
			"selector": fmt.Sprintf("item.name == %q", text(valueAt(c.target, path[:i+2]), "name")),
		}
		spec["jsonPatch"] = []any{operation}
	}
	o := c.owner.object
	namespace := cmp.Or(text(c.target, "metadata.namespace"), text(o, "spec.destination.namespace"), text(o, "spec.targetNamespace"), text(o, "metadata.namespace"))
	return object{"apiVersion": "countersign.dev/v1alpha1", "kind": "ObjectPatch", "metadata": object{"name": "change", "namespace": namespace}, "spec": spec}
}
