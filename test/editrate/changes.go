package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// change sets one field of a workload.
type change struct {
	what   string
	owner  *owner
	target object
	// path names list items by position.
	path  []string
	value any
}

// changesTo returns the changes that an agent might propose for each of an owner's workloads.
func changesTo(o *owner) (changes []change) {
	if o.madeUp() {
		return nil
	}
	for _, workload := range o.objects {
		kind, containers := text(workload, "kind"), list(workload, "spec.template.spec.containers")
		if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, kind) || len(containers) == 0 {
			continue
		}
		add := func(what, path string, value any) {
			changes = append(changes, change{what, o, workload, strings.Split(path, "."), value})
		}
		if kind != "DaemonSet" {
			add("replicas", "spec.replicas", at[float64](workload, "spec.replicas")+2)
		}
		add("annotation", "spec.template.metadata.annotations.example-note", "checked")
		i := len(text(workload, "metadata.name")) % len(containers)
		container, in := containers[i], fmt.Sprintf("spec.template.spec.containers.%d.", i)
		image, _, _ := strings.Cut(text(container, "image"), "@")
		if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
			image = image[:colon]
		}
		add("image", in+"image", image+":9.10")
		add("cpu request", in+"resources.requests.cpu", "137m")
		add("memory limit", in+"resources.limits.memory", "3210Mi")
		env := list(container, "env")
		add("new variable", in+"env."+strconv.Itoa(len(env)), object{"name": "EXTRA_HINT", "value": "on"})
		if j := slices.IndexFunc(env, func(v any) bool { return text(v, "value") != "" }); j >= 0 {
			add("variable", in+"env."+strconv.Itoa(j)+".value", another(text(env[j], "value")))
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
	if i, err := strconv.Atoi(path[0]); err == nil {
		items, _ := value.([]any)
		if i == len(items) {
			return append(items, leaf)
		}
		items[i] = made(items[i], path[1:], leaf)
		return items
	}
	parent, _ := value.(object)
	if parent == nil {
		parent = object{}
	}
	parent[path[0]] = made(parent[path[0]], path[1:], leaf)
	return parent
}

// expected returns the target after the change, and the ObjectPatch that asks for it.
func (c change) expected() (target, patch object) {
	target = clone(c.target)
	made(target, c.path, c.value)
	spec := object{"targetRef": object{"apiVersion": target["apiVersion"], "kind": target["kind"], "name": text(target, "metadata.name")}}
	if i := slices.Index(c.path, "containers"); i < 0 {
		spec["patch"] = made(nil, c.path, c.value)
	} else {
		position, _ := strconv.Atoi(c.path[i+1])
		container, member := list(target, "spec.template.spec.containers")[position], c.path[i+2]
		spec["jsonPatch"] = []any{object{
			"op": "add", "path": "/spec/template/spec/containers/@/" + member, "value": at[any](container, member),
			"selector": fmt.Sprintf("item.name == %q", text(container, "name")),
		}}
	}
	o := c.owner.object
	namespace := cmp.Or(text(target, "metadata.namespace"), text(o, "spec.destination.namespace"), text(o, "spec.targetNamespace"), text(o, "metadata.namespace"), "default")
	return target, object{"apiVersion": "countersign.dev/v1alpha1", "kind": "ObjectPatch", "metadata": object{"name": "change", "namespace": namespace}, "spec": spec}
}
