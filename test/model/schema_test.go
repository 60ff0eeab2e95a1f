package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// member is a value that stories change: a field outside the lists, or a part of a list's items.
type member struct {
	name, path string
	// values are few, so that patches and people often hit on the same one. A new item has the first, or none if optional.
	values   []string
	optional bool
	// wholeOnly marks one that no selector can add, as it lies too deep.
	wholeOnly bool
}

type list struct {
	name, path string
	// keys name an item in the schema. An item of a list without them is known only by what it holds.
	keys []string
	// handle lists the members whose values, joined by colons, are an item's name in a story.
	handle  []string
	members []member
	// items are there at the start, and spare ones can be inserted.
	items, spare []string
}

const (
	pod = "/spec/template/spec"
	// setup is the only init container, whose own lists are changed.
	setup = pod + "/initContainers/0"
)

var (
	words   = []string{"a", "b", "c", "d"}
	numbers = []string{"1", "2", "3", "4"}

	plainFields = []member{
		{name: "replicas", path: "/spec/replicas", values: numbers},
		{name: "minReadySeconds", path: "/spec/minReadySeconds", values: numbers},
		{name: "revisionHistoryLimit", path: "/spec/revisionHistoryLimit", values: numbers},
		{name: "disk", path: pod + "/nodeSelector/disk", values: words, optional: true},
		{name: "pool", path: pod + "/nodeSelector/example.com~1pool", values: words, optional: true},
		{name: "tier", path: "/metadata/labels/tier", values: words, optional: true},
	}

	lists = []list{{
		name: "containers", path: pod + "/containers", keys: []string{"name"}, handle: []string{"name"},
		items: []string{"app", "proxy"}, spare: []string{"debug", "logs", "cache"},
		members: []member{
			{name: "image", path: "/image", values: []string{"web:1", "web:2", "web:3", "web:4"}},
			{name: "memory", path: "/resources/limits/memory", values: []string{"1Gi", "2Gi", "3Gi"}},
			{name: "cpu", path: "/resources/requests/cpu", values: []string{"100m", "200m", "300m"}},
			{name: "workingDir", path: "/workingDir", values: words, optional: true},
			{name: "privileged", path: "/securityContext/privileged", values: []string{"true", "false"}, optional: true, wholeOnly: true},
		},
	}, {
		name: "spread", path: pod + "/topologySpreadConstraints",
		keys: []string{"topologyKey", "whenUnsatisfiable"}, handle: []string{"topologyKey", "whenUnsatisfiable"},
		items: []string{"zone:DoNotSchedule", "host:DoNotSchedule"}, spare: []string{"zone:ScheduleAnyway", "rack:DoNotSchedule", "host:ScheduleAnyway"},
		members: []member{
			{name: "maxSkew", path: "/maxSkew", values: numbers},
			{name: "nodeTaintsPolicy", path: "/nodeTaintsPolicy", values: []string{"Honor", "Ignore"}, optional: true},
		},
	}, {
		name: "ports", path: setup + "/ports", keys: []string{"containerPort", "protocol"}, handle: []string{"containerPort", "protocol"},
		items: []string{"53:TCP", "53:UDP"}, spare: []string{"53:SCTP", "80:TCP", "80:UDP"},
		members: []member{{name: "hostIP", path: "/hostIP", values: []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}, optional: true}},
	}, {
		name: "args", path: setup + "/args", items: []string{"level", "mode"}, spare: []string{"trace", "pace", "size"},
		members: []member{{name: "value", values: words}},
	}, {
		name: "tolerations", path: pod + "/tolerations", handle: []string{"key"},
		items: []string{"spot", "gpu"}, spare: []string{"arm", "edge", "batch"},
		members: []member{
			{name: "value", path: "/value", values: words},
			{name: "seconds", path: "/tolerationSeconds", values: numbers, optional: true},
		},
	}}
)

func listNamed(name string) list {
	return lists[slices.IndexFunc(lists, func(l list) bool { return l.name == name })]
}

// spelledWith returns the lists that a merge patch has to spell out in order to replace this one.
func spelledWith(name string) []string {
	switch name {
	case "":
		return nil
	case "ports", "args":
		return []string{"ports", "args"}
	}
	return []string{name}
}

// leaf is one value of the object. Without a list it is a plain field, and without a member it is an item's presence.
type leaf struct{ list, item, member string }

const (
	// everyItem stands for the items that a selector with matchPolicy All finds.
	everyItem = "*"
	// twinMark ends the identity of an item that looks like the one without it.
	twinMark = "'"
	present  = "present"
)

// at reads a leaf as stories write it: "replicas", "containers/app" or "containers/app/image".
func at(text string) leaf {
	parts := append(strings.Split(text, "/"), "")
	if len(parts) == 2 {
		return leaf{member: text}
	}
	return leaf{parts[0], parts[1], parts[2]}
}

func (l leaf) String() string     { return strings.Trim(l.list+"/"+l.item+"/"+l.member, "/") }
func (l leaf) presence() leaf     { return leaf{l.list, l.item, ""} }
func (l leaf) isMember() bool     { return l.list != "" && l.member != "" }
func (l leaf) unkeyed() bool      { return l.list != "" && listNamed(l.list).keys == nil }
func compareLeaves(a, b leaf) int { return strings.Compare(a.String(), b.String()) }

func (l leaf) schema() member {
	members := plainFields
	if l.list != "" {
		members = listNamed(l.list).members
	}
	if l.member == "" {
		return member{}
	}
	return members[slices.IndexFunc(members, func(m member) bool { return m.name == l.member })]
}

// path is the leaf's key in a flattened object.
func (l leaf) path() string {
	if l.list == "" {
		return l.schema().path
	}
	return listNamed(l.list).path + "/<" + l.item + ">" + l.schema().path
}

// selector returns the CEL expression that finds an item. None has the form item.name == "…" alone, but for containers.
func (l list) selector(item string) string {
	parts := strings.Split(item, ":")
	switch {
	case item == everyItem:
		return "true"
	case l.name == "args":
		return fmt.Sprintf(`item.startsWith("--%s=")`, item)
	case l.name == "spread":
		return fmt.Sprintf(`item.topologyKey.endsWith(%q) && item.whenUnsatisfiable == %q`, parts[0], parts[1])
	case l.name == "ports":
		return fmt.Sprintf(`item.containerPort == %s && item.protocol == %q`, parts[0], parts[1])
	}
	return fmt.Sprintf(`item.%s == %q`, l.handle[0], item)
}

// typed returns the JSON value that a story's text stands for.
func typed(text string) any {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number
	}
	switch text {
	case "":
		return nil
	case "true", "false":
		return text == "true"
	}
	return text
}
