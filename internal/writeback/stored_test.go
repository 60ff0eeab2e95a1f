package writeback_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

func TestGitGetsWhatWasProposed(t *testing.T) {
	const (
		image      = container + "/image"
		containers = "/spec/template/spec/containers"
		bumped     = "app/web.yaml\n-          image: shop/web:1.0\n+          image: shop/web:1.1"
		wholeList  = `patch: {spec: {template: {spec: {containers: [{name: proxy, image: "proxy:1"}, {name: app, image: "shop/web:1.1", resources: {limits: {cpu: 0.5}}}]}}}}`
	)
	plain, shop := files{"app/web.yaml": deployment}, application("shop", "app")
	mirrored := field(image, `"mirror.example/shop/web:1.0"`, `"mirror.example/shop/web:1.1"`)
	replace := func(selector, value string) string {
		return `{op: replace, path: /spec/template/spec/containers/@/image, selector: '` + selector + `', value: "` + value + `"}`
	}
	live := func(tag string) string {
		return `[{"name":"agent","image":"agent:1"},{"name":"proxy","image":"mirror.example/proxy:1"},` +
			`{"name":"app","image":"mirror.example/shop/web:` + tag + `","env":[{"name":"AGENT","value":"on"}],"resources":{"limits":{"cpu":"500m"}}}]`
	}
	run(t, map[string]scenario{
		"a rewritten value": {files: plain, owner: shop, fields: mirrored, spec: "jsonPatch: [" + replace(`item.name == "app"`, "shop/web:1.1") + "]", edit: bumped},
		"a selector that matches only in the cluster": {
			files: plain, owner: shop, fields: mirrored, spec: "jsonPatch: [" + replace(`item.image.contains("example/shop")`, "shop/web:1.1") + "]", edit: bumped,
		},
		"several such selectors": {
			files: plain, owner: shop, fields: mirrored, refusal: "do not tell which of its values",
			spec: "jsonPatch: [" + replace(`item.image.contains("example/shop")`, "shop/web:1.1") + ", " + replace(`item.image.contains("example/proxy")`, "proxy:2") + "]",
		},
		"a list with rewritten values, added items and added members": {
			files: plain, owner: shop, fields: field(containers, live("1.0"), live("1.1")), spec: wholeList, edit: bumped,
		},
		"such a list, which Git has changed since": {
			files: files{"app/web.yaml": strings.Replace(deployment, "proxy:1", "proxy:2", 1)}, owner: shop,
			fields: field(containers, live("1.0"), live("1.1")), spec: wholeList, refusal: "the edit would drop them",
		},
		"Git has the stored value already": {
			files: files{"app/web.yaml": strings.Replace(deployment, "shop/web:1.0", "mirror.example/shop/web:1.1", 1)}, owner: shop,
			fields: mirrored, spec: "jsonPatch: [" + replace(`item.name == "app"`, "shop/web:1.1") + "]",
		},
	})
}

func TestWhatTheAPIServerDropsLeavesGit(t *testing.T) {
	const service = `apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  type: NodePort
  sessionAffinity: ClientIP
  sessionAffinityConfig:
    clientIP:
      timeoutSeconds: 60
  ports:
    - port: 80
      nodePort: 30080
    - port: 443
`
	target := v1.ObjectRef{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: "web"}
	with := func(fields []v1.FieldChange, pairs ...string) []v1.FieldChange {
		for pair := range slices.Chunk(pairs, 2) {
			fields = append(fields, v1.FieldChange{Path: pair[0], Before: pair[1], SideEffect: true})
		}
		return fields
	}
	internal := field("/spec/type", `"NodePort"`, `"ClusterIP"`)
	const retyped = "app/web.yaml\n-  type: NodePort\n+  type: ClusterIP"
	for name, c := range map[string]struct {
		fields     []v1.FieldChange
		edit, says string
	}{
		"a node port, and not those that Git leaves to the API server": {
			with(internal, "/spec/externalTrafficPolicy", `"Cluster"`, "/spec/ports/[port=80]/nodePort", "30080", "/spec/ports/[port=443]/nodePort", "31443"),
			retyped + "\n-      nodePort: 30080", "Service shop/web: /spec/ports/[port=80]/nodePort goes from 30080 to unset",
		},
		"the maps that held nothing else": {
			with(field("/spec/sessionAffinity", `"ClientIP"`, `"None"`), "/spec/sessionAffinityConfig/clientIP/timeoutSeconds", "60"),
			"app/web.yaml\n-  sessionAffinity: ClientIP\n-  sessionAffinityConfig:\n-    clientIP:\n-      timeoutSeconds: 60\n+  sessionAffinity: None",
			`Service shop/web: /spec/sessionAffinityConfig goes from {"clientIP":{"timeoutSeconds":60}} to unset`,
		},
		"not another item's at the same index": {with(internal, "/spec/ports/0/nodePort", "31443"), retyped, ""},
		"nothing once Git declares the change": {with(field("/spec/type", `"LoadBalancer"`, `"NodePort"`), "/spec/ports/[port=80]/nodePort", "30080"), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			request := scenario{files: files{"app/web.yaml": service}, owner: application("shop", "app"), target: target, fields: c.fields}.request(t)
			result, err := writeback.Plan(t.Context(), request)
			if refusal, waits := errors.AsType[*writeback.Refusal](err); waits != (c.says != "") {
				t.Fatalf("without a confirmation: got %v", err)
			} else if waits {
				request.Accepted = writeback.Digest(refusal.Consequences)
				result, err = writeback.Plan(t.Context(), request)
			}
			if err != nil {
				t.Fatal(err)
			}
			var says []string
			for _, consequence := range result.Consequences {
				says = append(says, writeback.Describe(consequence))
			}
			if got := changedLines(result.Diff); got != c.edit || strings.Join(says, "\n") != c.says {
				t.Errorf("got\n%s\n%q\nwant\n%s\n%q", got, says, c.edit, c.says)
			}
		})
	}
}
