package environments

import "fmt"

func fluxKustomization(name, path, more string) string {
	return fmt.Sprintf(`apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: %s
  namespace: flux-system
spec:
  interval: 5m
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./%s
%s`, name, path, more)
}

// cluster writes a folder that applies itself, as one that Flux has bootstrapped does.
func (r *repository) cluster(name, settings string, resources ...string) {
	dir := "clusters/" + name
	r.write(dir+"/sync.yaml", `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: flux-system
  namespace: flux-system
spec:
  interval: 5m
  url: `+url+`
  ref:
    branch: main
---
`+fluxKustomization("flux-system", dir, settings))
	k := "resources:\n  - sync.yaml\n"
	for _, resource := range resources {
		k += "  - " + resource + "\n"
	}
	r.write(dir+"/kustomization.yaml", k)
	r.root(dir, "")
}

func helmRelease(name, spec string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: " + name + "\n  namespace: shop\nspec:\n" + indent(2, spec)
}

// fluxReleases has HelmReleases in a base, which each cluster completes in its own way.
func fluxReleases(r *repository) {
	charts := r.workloadCharts()
	place := r.oneOf("patch files", "patches in the Flux Kustomization", "values from a ConfigMap")
	base := "resources:\n"
	for _, app := range r.apps {
		spec := "interval: 5m\nchart:\n  spec:\n    chart: ./" + charts[app] + "\n    sourceRef:\n      kind: GitRepository\n      name: flux-system\n      namespace: flux-system\n"
		if place == "values from a ConfigMap" {
			spec += "valuesFrom:\n  - kind: ConfigMap\n    name: " + app + "-values\n"
		} else {
			spec += "values:\n" + indent(2, r.values("base"))
		}
		r.write("apps/base/"+app+".yaml", helmRelease(app, spec))
		base += "  - " + app + ".yaml\n"
	}
	r.write("apps/base/kustomization.yaml", base)
	for _, env := range r.envs {
		dir, entries := "apps/"+env, ""
		for _, app := range r.apps {
			patch := helmRelease(app, "values:\n"+indent(2, r.values(env)))
			switch place {
			case "patch files":
				r.write(dir+"/"+app+".yaml", patch)
				entries += "  - path: " + app + ".yaml\n"
			case "values from a ConfigMap":
				r.write(dir+"/"+app+".yaml", r.values(env))
				entries += "  - name: " + app + "-values\n    namespace: shop\n    options:\n      disableNameSuffixHash: true\n    files:\n      - values.yaml=" + app + ".yaml\n"
			default:
				entries += "  - patch: |\n" + indent(6, patch)
			}
		}
		apps := fluxKustomization("apps", dir, "")
		switch place {
		case "patch files":
			r.write(dir+"/kustomization.yaml", "resources:\n  - ../base\npatches:\n"+entries)
		case "values from a ConfigMap":
			r.write(dir+"/kustomization.yaml", "resources:\n  - ../base\nconfigMapGenerator:\n"+entries)
		default:
			apps = fluxKustomization("apps", "apps/base", indent(2, "patches:\n"+entries))
		}
		r.write("clusters/"+env+"/apps.yaml", apps)
		r.cluster(env, "", "apps.yaml")
	}
}

// fluxVariables has bases with variables, whose values each cluster keeps in a ConfigMap. The applications share one of them.
func fluxVariables(r *repository) {
	const fromConfigMap = "  postBuild:\n    substituteFrom:\n      - kind: ConfigMap\n        name: settings\n"
	layout := r.oneOf("a path with a variable", "an overlay for each cluster", "no overlays")
	for _, app := range r.apps {
		r.write("apps/"+app+"/base/kustomization.yaml", "namespace: shop\nresources:\n  - deployment.yaml\n")
		r.write("apps/"+app+"/base/deployment.yaml", deployment(app, "${"+app+"_replicas}", "${"+app+"_tag:=v1}", "${log_level}"))
	}
	for _, env := range r.envs {
		settings := "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: flux-system\ndata:\n  env: " + env + "\n  log_level: info\n"
		resources, own := []string{"settings.yaml"}, ""
		for _, app := range r.apps {
			settings += fmt.Sprintf("  %s_replicas: \"%d\"\n", app, 1+r.IntN(2))
			if r.IntN(2) == 0 {
				settings += "  " + app + "_tag: v3\n"
			}
			dir := "apps/" + app + "/" + env
			if layout == "no overlays" {
				dir = "apps/" + app + "/base"
			} else {
				r.overlay(dir, "../base", app)
			}
			if layout == "a path with a variable" {
				r.write("clusters/common/"+app+".yaml", fluxKustomization(app, "apps/"+app+"/${env}", fromConfigMap))
				resources, own = append(resources, "../common/"+app+".yaml"), fromConfigMap
			} else {
				r.write("clusters/"+env+"/"+app+".yaml", fluxKustomization(app, dir, fromConfigMap))
				resources = append(resources, app+".yaml")
			}
		}
		r.write("clusters/"+env+"/settings.yaml", settings)
		r.cluster(env, own, resources...)
	}
}
