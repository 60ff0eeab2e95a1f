package manifest_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/internal/proposer/manifest"
)

const (
	proposal = `apiVersion: countersign.dev/v1alpha1
kind: Proposal
metadata: {name: raise, namespace: agents}
spec:
  title: Größer
  rationale: |
    two
    lines
  patches:
    - targetRef: {apiVersion: v1, kind: Node, name: a}
      patch: {spec: {big: 9007199254740993, gone: null}}
`
	proposalJSON = `{"kind":"Proposal","apiVersion":"countersign.dev/v1alpha1","metadata":{"name":"raise","namespace":"agents"},` +
		`"spec":{"title":"Größer","rationale":"two\nlines\n","patches":[{"targetRef":{"apiVersion":"v1","kind":"Node","name":"a"},` +
		`"patch":{"spec":{"big":9007199254740993,"gone":null}}}],"proposer":{}},"status":{}}`
	kubex = `apiVersion: rightsizing.kubex.ai/v1alpha1
kind: ObjectPatch
metadata: {name: web, uid: "1", labels: {team: shop}}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  retryAmount: 0
  patch: {spec: {replicas: 3}}
status: {somethingOfTheirs: 1}
`
)

func read(text string) ([]manifest.Document, error) {
	return manifest.Read(strings.NewReader(text), "f.yaml", "shop")
}

func TestEverySpellingGivesTheSameProposal(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(proposal)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for name, text := range map[string]string{
		"plain":                   proposal,
		"CRLF and BOM":            "\ufeff" + strings.ReplaceAll(proposal, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(proposal, "\n", "\r"),
		"UTF-16":                  utf16,
		"empty documents":         "# note\n---\n---\n" + proposal + "...\n---\n",
		"JSON":                    "\ufeff\t" + strings.ReplaceAll(proposalJSON, ".dev/", `.dev\/`) + "\r\n",
		"List":                    `{"apiVersion":"v1","kind":"List","metadata":{"resourceVersion":""},"items":[` + proposalJSON + `]}`,
		"JSON as a YAML document": proposalJSON + "\n---\n",
		"array":                   "[" + proposalJSON + "]",
		"exported":                strings.Replace(proposal, "name: raise,", `name: raise, uid: "1", resourceVersion: "2",`, 1) + "  proposer: {username: x}\nstatus: {phase: Applied}\n",
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			documents, err := read(text)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(documents).To(HaveLen(1))
			encoded, err := json.Marshal(documents[0].Proposal)
			g.Expect(string(encoded), err).To(Equal(proposalJSON))
		})
	}
}

func TestAProposalKeepsAllThatItAsksFor(t *testing.T) {
	NewWithT(t).Expect(read(proposal + "  mode: Independent\n  evictions: [{namespace: shop, name: web-1}]\n")).To(ConsistOf(HaveField("Proposal.Spec", And(
		HaveField("Mode", BeEquivalentTo("Independent")), HaveField("Evictions", ConsistOf(HaveField("Name", "web-1"))),
	))))
}

func TestAPatchIsWrapped(t *testing.T) {
	g := NewWithT(t)
	documents, err := read(proposal + "---\n" + kubex + "---\n" + strings.Replace(kubex, "ObjectPatch", "ClusterObjectPatch", 1))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(documents).To(HaveLen(3))
	g.Expect(documents[1].Source).To(Equal("f.yaml, line 13"))
	g.Expect(json.Marshal(documents[1].Proposal)).To(MatchJSON(`{"kind":"Proposal","apiVersion":"countersign.dev/v1alpha1",
		"metadata":{"generateName":"web-","labels":{"team":"shop"}},"status":{},
		"spec":{"title":"Patch Deployment shop/web","proposer":{},"patches":[{"namespace":"shop","retryAmount":0,
		"targetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"},"patch":{"spec":{"replicas":3}}}]}}`))
	g.Expect(documents[2].Proposal.Spec.Patches[0].Namespace).To(BeEmpty())
	g.Expect(read(proposalJSON + "\n" + proposalJSON)).To(HaveExactElements(HaveField("Source", "f.yaml, line 1"), HaveField("Source", "f.yaml, line 2")))
}

func TestValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	raw, err := manifest.Value(strings.NewReader("base: &b {a: 1, c: 2}\nmerged: {<<: *b, c: 3}\n80: off\ndate: 2030-01-02\nmode: 0644\nquoted: \"yes\"\n"))
	NewWithT(t).Expect(string(raw), err).To(Equal(`{"80":false,"base":{"a":1,"c":2},"date":"2030-01-02","merged":{"a":1,"c":3},"mode":420,"quoted":"yes"}`))
}

func TestFaultsAreNamed(t *testing.T) {
	edit := func(text, old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	for want, text := range map[string]string{
		`f.yaml, line 1: unknown field "spec.patches[0].pach"`:    edit(proposal, "patch:", "pach:"),
		`f.yaml, line 13: unknown field "spec.RetryAmount"`:       proposal + "---\n" + edit(kubex, "retryAmount", "RetryAmount"),
		`item 1: unknown field "metadata.nme"`:                    "[" + edit(proposalJSON, `"name"`, `"nme"`) + "]",
		`mapping key "gone" already defined`:                      edit(proposal, "gone: null", "gone: null, gone: 1"),
		`duplicate field "spec.patches[0].patch.spec.gone"`:       edit(proposalJSON, `"gone":null`, `"gone":null,"gone":1`),
		"line 11: 99007199254740993000 does not fit in 64 bits":   edit(proposal, "9007199254740993", "99007199254740993000"),
		"line 1: 99007199254740993000 does not fit in 64 bits":    edit(proposalJSON, "9007199254740993", "99007199254740993000"),
		"spec.retryAmount must be a whole number, not string":     edit(kubex, "retryAmount: 0", "retryAmount: many"),
		"spec.patches.targetRef.name must be text":                edit(proposal, "name: a}", "name: 1}"),
		"line 7: a key must be text":                              edit(kubex, "replicas: 3", "replicas: {{ .Values.n }}"),
		"cannot carry the annotation rightsizing.kubex.ai/pause-": edit(kubex, "labels: {team: shop}", "annotations: {rightsizing.kubex.ai/pause-until: 2030-01-01}"),
		`"ConfigMap" of "v1" is not a Proposal`:                   "apiVersion: v1\nkind: ConfigMap\n",
		"line 2: it is not valid JSON: invalid character 'N'":     edit(proposalJSON, "9007199254740993", "\nNaN"),
		"line 1: it is not valid JSON: unexpected EOF":            proposalJSON[:100],
		"(line 1 is a Markdown fence)":                            "```yaml\n" + proposal + "```\n",
		"(line 5 is indented with a tab)":                         edit(proposal, "  title", "\ttitle"),
		"(line 4 is indented with a tab)":                         strings.ReplaceAll(edit(proposal, "spec:", "\tspec:"), "\n", "\r"),
		"(line 2 has a no-break space)":                           edit(proposal, "kind: ", "kind:\u00a0"),
		"line 9 is indented with no-break spaces":                 edit(kubex, "patch: {spec: {replicas: 3}}", "patch:\n    spec:\n    \u00a0\u00a0replicas: 3"),
		"the Proposal has no spec":                                "apiVersion: countersign.dev/v1alpha1\nkind: Proposal\n",
		"an object with apiVersion and kind":                      "hello",
		"a List cannot hold another List":                         "[[]]",
		"holds no Proposal and no patch":                          "# nothing\n",
		"not UTF-8":                                               edit(proposal, "ö", "\xf6"),
		"larger than the limit of 4 MiB":                          proposal + strings.Repeat("#", manifest.MaxSize),
	} {
		documents, err := read(text)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
		NewWithT(t).Expect(documents).To(BeEmpty())
	}
}
