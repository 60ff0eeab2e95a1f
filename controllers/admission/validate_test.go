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
		"needs a patch or an object":               `"title":"Nothing"`,
		"spec.patches[0].patch":                    patches(`"patch":{}`),
		"spec.patches[0].drift.retryInterval":      patches(sound + `,"drift":{"retryInterval":"1d"}`),
		"spec.patches[0].jsonPatch[0].selector":    patches(`"jsonPatch":[{"op":"remove","path":"/a/@/b","selector":"item.name =="}]`),
		"the same field as spec.patches[0]":        patches(sound, sound),
		"it holds 21 changes, and the limit is 20": patches(many...),
		"the limit is 256 KiB":                     patches(sound) + `,"rationale":"` + strings.Repeat("x", 256<<10) + `"`,
		"101 levels deep, and the limit is 100":    patches(`"patch":` + strings.Repeat(`{"a":`, 98) + "1" + strings.Repeat("}", 98)),
		"spec.objects[0]: Required value":          `"objects":[{"apiVersion":"v1","kind":"ConfigMap"}]`,
		"spec.objects[0].metadata: Forbidden":      `"objects":[` + strings.Replace(object, `"name"`, `"uid":"1","name"`, 1) + `]`,
		"spec.objects[1]: Duplicate value":         `"objects":[` + object + "," + object + `]`,
		"spec.forPatch":                            patches(sound) + `,"forPatch":{"kind":"ObjectPatch","name":"x"}`,
		"spec.proposer":                            patches(sound) + `,"proposer":{"username":"admin"}`,
	} {
		response := validate(spec)
		g.Expect(response.Allowed).To(BeFalse(), cause)
		g.Expect(response.Result.Message).To(ContainSubstring(cause))
	}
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
	g.Expect(stamp(t.Context(), update(patch("first", "large"))).Patches).To(BeEmpty())

	edit := update(patch("first", "huge"))
	g.Expect(stamp(t.Context(), edit).Patches).To(ConsistOf(HaveField("Value", map[string]string{v1alpha1.AnnotationAuthor: `{"username":"agent"}`})))
	g.Expect((&Webhook{}).validate(t.Context(), edit).Result.Message).To(ContainSubstring("only Countersign sets it"), "the stamp was undone")

	renamed := stamp(t.Context(), update(patch("admin", "large")))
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
		`{"owner":{` + strings.Replace(target, "shop", "a/b", 1) + `}}`: "a plain name",
		`{"owner":{` + target + `,"paths":["spec.replicas"]}}`:          "spec.owner.paths[0]",
	} {
		g.Expect(check(text)).To(MatchError(ContainSubstring(cause)))
	}
}
