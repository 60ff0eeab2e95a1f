package judge

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A cluster generator asks Argo CD which clusters there are, so Git never shows them all. Two stand for those that it does not
// name. Changes are sampled from the first, and the second shows whether an edit reaches further.
const unnamedCluster, witnessCluster = "unnamed", "witness"

// cluster holds what a cluster generator knows, by "name", "labels KEY" and "annotations KEY".
type cluster map[string]string

func (c cluster) parameters(selector object) object {
	metadata := object{"labels": object{}, "annotations": object{}}
	for key, value := range c {
		if group, name, ok := strings.Cut(key, " "); ok {
			members(metadata, group)[name] = value
		}
	}
	return object{
		"name": c["name"], "nameNormalized": normalize(c["name"]), "server": "https://" + c["name"] + ".example.com",
		"metadata": merged(metadata, object{"labels": members(selector, "matchLabels")}),
	}
}

var (
	clusterField = regexp.MustCompile(`metadata\.(labels|annotations)(?:\.| \\")([\w./-]+)`)
	probeValue   = regexp.MustCompile(`probe(\d+)x`)
)

// guessClusters returns the clusters that a set's lists name, and those for which its paths or value files exist.
func (g generation) guessClusters() (clusters []cluster) {
	written := string(encode(g.set["spec"]))
	if !strings.Contains(written, `"clusters":`) {
		return nil
	}
	keys := []string{"name"}
	for _, match := range clusterField.FindAllStringSubmatch(written, -1) {
		keys = append(keys, match[1]+" "+match[2])
	}
	add := func(known cluster) {
		for _, key := range keys {
			known["name"] = cmp.Or(known["name"], known[key])
		}
		for _, key := range keys {
			known[key] = cmp.Or(known[key], known["name"])
		}
		if !slices.ContainsFunc(clusters, func(c cluster) bool { return c["name"] == known["name"] }) {
			clusters = append(clusters, known)
		}
	}
	for _, generator := range list(g.set, "spec.generators") {
		for _, part := range list(generator, "merge.generators") {
			for _, element := range list(part, "list.elements") {
				if name := cmp.Or(text(element, "nameNormalized"), text(element, "name")); name != "" {
					add(cluster{"name": name})
				}
			}
		}
	}
	for _, found := range g.clustersWithFiles(keys) {
		add(found)
	}
	add(cluster{"name": unnamedCluster})
	add(cluster{"name": witnessCluster})
	return clusters
}

// clustersWithFiles fills the template with a marker for each key, and sees what could stand in the markers' places.
func (g generation) clustersWithFiles(keys []string) (found []cluster) {
	probe := cluster{}
	for i, key := range keys {
		probe[key] = fmt.Sprintf("probe%dx", i)
	}
	g.clusters = []cluster{probe}
	paths := map[string]bool{}
	for _, app := range g.applications() {
		for _, source := range sourcesOf(app) {
			dir := path.Join(".", text(source, "path"))
			paths[dir] = true
			for _, entry := range texts(source, "helm.valueFiles") {
				for _, name := range g.valueFiles([]object{{"ref": strings.TrimPrefix(strings.Split(entry, "/")[0], "$")}}, dir, entry) {
					paths[name] = true
				}
			}
		}
	}
	for _, marked := range sorted(paths) {
		markers := probeValue.FindAllString(marked, -1)
		if markers == nil {
			continue
		}
		pattern := regexp.MustCompile("^" + probeValue.ReplaceAllString(regexp.QuoteMeta(marked), "([^/]+)") + "$")
		for _, name := range slices.Concat(sorted(g.folders), g.files) {
			match := pattern.FindStringSubmatch(name)
			if match == nil || slices.Contains(match[1:], "base") || g.has(name) != isManifest(marked) {
				continue
			}
			c := cluster{}
			for key, marker := range probe {
				if i := slices.Index(markers, marker); i >= 0 {
					c[key] = match[i+1]
				}
			}
			found = append(found, c)
		}
	}
	return found
}
