package environments

import (
	"fmt"
	"strings"
)

func application(name, namespace, path, helm string) string {
	manifest := fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: %s
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: %s
  source:
    repoURL: %s
    targetRevision: HEAD
    path: %s
`, name, namespace, url, path)
	if helm != "" {
		manifest += "    helm:\n" + indent(6, helm)
	}
	return manifest
}

// valueFile draws where a chart's value files lie, and returns a file's name relative to the chart.
func (r *repository) valueFile() func(env, app string) string {
	layout := r.oneOf("APP-ENV.yaml", "envs/ENV/APP.yaml", "../../envs/ENV/APP.yaml")
	return func(env, app string) string { return strings.NewReplacer("ENV", env, "APP", app).Replace(layout) }
}

// appOfApps has a chart that renders the Applications of each environment.
func appOfApps(r *repository) {
	charts, rootFile := r.workloadCharts(), r.valueFile()
	place := r.oneOf("values in the parent's entries", "a value file for each application", "optional value files")
	appFile := r.valueFile()
	helm := "values: |\n  {{- toYaml .values | nindent 8 }}"
	if place != "values in the parent's entries" {
		helm = fmt.Sprintf("ignoreMissingValueFiles: %t\nvalueFiles:\n  - %s", place == "optional value files", appFile("{{ $.Values.env }}", "{{ .name }}"))
	}
	r.chart("root")
	r.write("charts/root/values.yaml", "env: \"\"\napps: []\n")
	r.write("charts/root/templates/apps.yaml", "{{- range .Values.apps }}\n---\n"+application("{{ .name }}", "shop", "{{ .chart }}", helm)+"{{- end }}\n")

	declared := r.oneOf("no root in Git", "every root in Git", "one root in Git", "a bootstrap chart")
	if declared == "a bootstrap chart" {
		r.chart("bootstrap")
		r.write("charts/bootstrap/values.yaml", "env: \"\"\n")
		r.write("charts/bootstrap/templates/root.yaml", application("root", "argocd", "charts/root", "valueFiles:\n  - "+rootFile("{{ .Values.env }}", "values")))
	}
	for i, env := range r.envs {
		values := "env: " + env + "\napps:\n"
		for _, app := range r.apps {
			values += "  - name: " + app + "\n    chart: " + charts[app] + "\n"
			if place == "values in the parent's entries" {
				values += "    values:\n" + indent(6, r.values(env))
			} else if place != "optional value files" || r.IntN(2) == 0 {
				r.write(charts[app]+"/"+appFile(env, app), r.values(env))
			}
		}
		file := rootFile(env, "values")
		r.write("charts/root/"+file, values)
		if declared == "every root in Git" || declared == "one root in Git" && i == 0 {
			r.write("roots/"+env+".yaml", application("root", "argocd", "charts/root", "valueFiles:\n  - "+file))
			r.root("roots/"+env+".yaml", "")
		} else {
			r.root("charts/root", "charts/root/"+file)
		}
	}
}

// sharedChart has plain Applications of local charts. Some environments may show only in their value files.
func sharedChart(r *repository) {
	charts, file := r.workloadCharts(), r.valueFile()
	hidden, common := r.maybe("Applications of one environment only"), r.maybe("a common value file")
	for i, env := range r.envs {
		for _, app := range r.apps {
			r.write(charts[app]+"/"+file(env, app), r.values(env))
			if hidden && i > 0 {
				r.root(charts[app], charts[app]+"/"+file(env, app))
				continue
			}
			helm := "releaseName: " + app + "\nvalueFiles:\n"
			if common {
				r.write("common/defaults.yaml", "replicas: 2\nimage:\n  tag: \"1.5\"\n")
				helm += "  - ../../common/defaults.yaml\n"
			}
			manifest := "argocd/" + env + "/" + app + ".yaml"
			r.write(manifest, application(app+"-"+env, "shop", charts[app], helm+"  - "+file(env, app)))
			r.root(manifest, "")
		}
	}
}

// overlays has an overlay of each application's base for each environment.
func overlays(r *repository) {
	named := r.oneOf("an Application for each overlay", "an Application for one environment", "an ApplicationSet")
	for _, app := range r.apps {
		r.write(app+"/base/kustomization.yaml", "resources:\n  - deployment.yaml\n")
		r.write(app+"/base/deployment.yaml", deployment(app, "1", "v1", "info"))
		var elements string
		for i, env := range r.envs {
			dir, manifest := app+"/overlays/"+env, "argocd/"+app+"-"+env+".yaml"
			r.overlay(dir, "../../base", app)
			switch {
			case named == "an ApplicationSet":
				elements += "          - env: " + env + "\n"
			case named == "an Application for one environment" && i > 0:
				r.root(dir, "")
			default:
				r.write(manifest, application(app+"-"+env, "shop", dir, ""))
				r.root(manifest, "")
			}
		}
		if elements != "" {
			r.write("argocd/"+app+".yaml", fmt.Sprintf(applicationSet, app, elements, url))
			r.root("argocd/"+app+".yaml", "")
		}
	}
}

const applicationSet = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: %[1]s
  namespace: argocd
spec:
  generators:
    - list:
        elements:
%[2]s  template:
    metadata:
      name: "%[1]s-{{env}}"
    spec:
      project: default
      destination:
        name: "{{env}}"
        namespace: shop
      source:
        repoURL: %[3]s
        targetRevision: HEAD
        path: "%[1]s/overlays/{{env}}"
`
