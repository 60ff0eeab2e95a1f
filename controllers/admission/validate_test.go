package admission

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
)

const settings = `"targetRef":{"apiVersion":"v1","kind":"ConfigMap","name":"settings"}`

// creation is the agent's request to create an object.
func creation(kind, object string) (req admission.Request) {
	req.Operation, req.Kind.Kind, req.UserInfo.Username, req.Object.Raw = admissionv1.Create, kind, "agent", []byte(object)
	return req
}

func TestAMalformedProposalIsRefusedByItsCause(t *testing.T) {
	g := NewWithT(t)
	validate := func(spec string) admission.Response {
		return (&Webhook{}).validate(t.Context(), creation(v1alpha1.KindProposal, `{"spec":{"proposer":{"username":"agent"},`+spec+`}}`))
	}
	patches := func(bodies ...string) string {
		const entry = `{"namespace":"shop",` + settings + `,`
		return `"patches":[` + entry + strings.Join(bodies, "},"+entry) + `}]`
	}
	var many []string
	for i := range maxChanges + 1 {
		many = append(many, fmt.Sprintf(`"patch":{"data":{"k%d":"v"}}`, i))
	}
	sound := many[0]
	const object = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`

	g.Expect(validate(patches(many[:maxChanges]...) + `,"title":"At the limit"`).Allowed).To(BeTrue())
	for cause, spec := range map[string]string{
		"needs a patch or an object":                 `"title":"Nothing"`,
		"spec.patches[0].patch":                      patches(`"patch":{}`),
		"spec.patches[0].drift.retryInterval":        patches(sound + `,"drift":{"retryInterval":"1d"}`),
		"spec.patches[0].jsonPatch[0].selector":      patches(`"jsonPatch":[{"op":"remove","path":"/a/@/b","selector":"item.name =="}]`),
		"the same field as spec.patches[0]":          patches(sound, sound),
		"it holds 101 changes, and the limit is 100": patches(many...),
		"the limit is 256 KiB":                       patches(sound) + `,"rationale":"` + strings.Repeat("x", 256<<10) + `"`,
		"101 levels deep, and the limit is 100":      patches(`"patch":` + strings.Repeat(`{"a":`, 98) + "1" + strings.Repeat("}", 98)),
		"spec.objects[0]: Required value":            `"objects":[{"apiVersion":"v1","kind":"ConfigMap"}]`,
		"spec.objects[0].metadata: Forbidden":        `"objects":[` + strings.Replace(object, `"name"`, `"uid":"1","name"`, 1) + `]`,
		"spec.objects[1]: Duplicate value":           `"objects":[` + object + "," + object + `]`,
		"spec.evictions[0].name":                     `"evictions":[{"namespace":"shop","name":"../web"}]`,
		"spec.evictions[1]: Duplicate value":         `"evictions":[{"namespace":"shop","name":"web"},{"namespace":"shop","name":"web"}]`,
		"an eviction cannot be undone":               `"mode":"AllOrNothing","evictions":[{"namespace":"shop","name":"web"}]`,
		"spec.forPatch":                              patches(sound) + `,"forPatch":{"kind":"ObjectPatch","name":"x"}`,
		"spec.partOf":                                patches(sound) + `,"partOf":{"namespace":"shop","name":"x","change":1,"changes":2}`,
		"AllOrNothing takes only patches":            patches(sound) + `,"mode":"AllOrNothing","objects":[` + object + `]`,
		"spec.patches[1]: Forbidden":                 patches(sound, sound) + `,"mode":"Independent"`,
		"spec.proposer":                              patches(sound) + `,"proposer":{"username":"admin"}`,
	} {
		response := validate(spec)
		g.Expect(response.Allowed).To(BeFalse(), cause)
		g.Expect(response.Result.Message).To(ContainSubstring(cause))
	}
}

func proposalWith(t *testing.T, changes string) admission.Response {
	return (&Webhook{}).validate(t.Context(), creation(v1alpha1.KindProposal, `{"spec":{"proposer":{"username":"agent"},`+changes+`}}`))
}

func TestWhatCanBeNoRequestPathIsRefused(t *testing.T) {
	g := NewWithT(t)
	check := func(member, value string) (asPatch, asObject admission.Response) {
		ref := map[string]string{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "namespace": "shop", "name": "web"}
		ref[member] = value
		const patched = `"patches":[{"targetRef":{"apiVersion":%q,"kind":%q,"name":%q},"namespace":%q,"patch":{"a":1}}]`
		const created = `"objects":[{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"namespace":%q}}]`
		return proposalWith(t, fmt.Sprintf(patched, ref["apiVersion"], ref["kind"], ref["name"], ref["namespace"])),
			proposalWith(t, fmt.Sprintf(created, ref["apiVersion"], ref["kind"], ref["name"], ref["namespace"]))
	}
	long := strings.Repeat("a", 2000)
	for member, values := range map[string][]string{
		"namespace":  {"../x", "..", "a/b", "a%2f", "Shop", "shop ", long},
		"name":       {"..", ".", "a/b", "100%", long},
		"apiVersion": {"../v1", "apps/..", "apps/", "a/b/v1", "apps/v1?x", "Apps/v1", long},
		"kind":       {"../Secret", "Deployment.apps", "Config Map", long},
	} {
		for _, value := range values {
			asPatch, asObject := check(member, value)
			for _, response := range []admission.Response{asPatch, asObject} {
				g.Expect(response.Allowed).To(BeFalse(), value)
				g.Expect(response.Result.Details.Causes).To(ConsistOf(HaveField("Field", HaveSuffix("."+member))), value)
				g.Expect(response.Result.Message).NotTo(ContainSubstring(long))
			}
		}
	}
	for member, value := range map[string]string{"name": "system:Aggregate to_view", "namespace": "", "apiVersion": "s3.aws.upbound.io/v1beta2", "kind": "EC2NodeClass"} {
		asPatch, asObject := check(member, value)
		g.Expect(asPatch.Allowed && asObject.Allowed).To(BeTrue(), value)
	}
}

func TestTheSelectorsOfAProposalAreLimitedTogether(t *testing.T) {
	g := NewWithT(t)
	propose := func(patches int, selector func(n int) string) admission.Response {
		var all []string
		for p := range patches {
			var ops []string
			for i := range 20 {
				ops = append(ops, fmt.Sprintf(`{"op":"remove","path":"/list%d/@/a","selector":%q}`, p, selector(20*p+i)))
			}
			all = append(all, `{"namespace":"shop",`+settings+`,"jsonPatch":[`+strings.Join(ops, ",")+`]}`)
		}
		return proposalWith(t, `"patches":[`+strings.Join(all, ",")+`]`)
	}
	g.Expect(propose(20, func(n int) string { return fmt.Sprintf("item.name == 'v%d'", n%20) }).Allowed).To(BeTrue())
	g.Expect(propose(20, func(n int) string { return fmt.Sprintf("item.name == 'v%d'", n) }).Result.Message).To(ContainSubstring("it has 400 different selectors"))
	g.Expect(propose(2, func(n int) string { return fmt.Sprintf("item.name == '%985d'", n) }).Result.Message).To(ContainSubstring("of 40000 bytes in all"))
}

func TestWhoeverEditsASpecBecomesItsAuthor(t *testing.T) {
	g := NewWithT(t)
	patch := func(author, size string) string {
		return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q,%q:"agents/first"}},"spec":{%s,"patch":{"data":{"size":%q}}}}`,
			v1alpha1.AnnotationAuthor, author, v1alpha1.AnnotationProposal, settings, size)
	}
	update := func(object string) admission.Request {
		req := creation(v1alpha1.KindObjectPatch, object)
		req.Operation, req.OldObject.Raw = admissionv1.Update, []byte(patch("first", "large"))
		return req
	}
	g.Expect((&Webhook{}).stamp(t.Context(), update(patch("first", "large"))).Patches).To(BeEmpty())

	edit := update(patch("first", "huge"))
	g.Expect((&Webhook{}).stamp(t.Context(), edit).Patches).To(ConsistOf(HaveField("Value", map[string]string{v1alpha1.AnnotationAuthor: `{"username":"agent"}`})))
	g.Expect((&Webhook{}).validate(t.Context(), edit).Result.Message).To(ContainSubstring("only Countersign sets it"), "the stamp was undone")

	renamed := (&Webhook{}).stamp(t.Context(), update(patch("admin", "large")))
	g.Expect(renamed.Patches).To(ConsistOf(HaveField("Value", map[string]string{v1alpha1.AnnotationAuthor: "first", v1alpha1.AnnotationProposal: "agents/first"})))
	g.Expect(renamed.Warnings).To(ConsistOf(ContainSubstring("yours was ignored")))
}

func TestAnInquiryAsksOneSoundQuestion(t *testing.T) {
	g := NewWithT(t)
	const target = `"target":{"apiVersion":"v1","kind":"Namespace","name":"shop"}`
	check := func(text string) error {
		var spec v1alpha1.InquirySpec
		g.Expect(json.Unmarshal([]byte(text), &spec)).To(Succeed())
		return checkInquiry(&spec).ToAggregate()
	}
	g.Expect(check(`{"owner":{` + target + `,"paths":["/spec"]}}`)).To(Succeed())
	for text, cause := range map[string]string{
		`{}`:                              "exactly one",
		`{"policies":true,"checks":true}`: "exactly one",
		`{"proposal":{}}`:                 "needs a patch or an object",
		`{"owner":{` + strings.Replace(target, "shop", "a/b", 1) + `}}`:                       "spec.owner.target.name: Invalid value",
		`{"owner":{` + strings.Replace(target, `"name"`, `"namespace":"..","name"`, 1) + `}}`: "spec.owner.target.namespace: Invalid value",
		`{"proposal":{"patches":[{"namespace":"../x",` + settings + `,"patch":{"a":1}}]}}`:    "patches[0].namespace: Invalid value",
		`{"owner":{` + target + `,"paths":["spec.replicas"]}}`:                                "spec.owner.paths[0]",
	} {
		g.Expect(check(text)).To(MatchError(ContainSubstring(cause)))
	}
}
