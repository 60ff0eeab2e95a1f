package pullrequest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/writeback/render"
)

var settings = v1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "settings-a"}

func consequencesOf(count int, kind v1.ConsequenceKind, after string) (all []v1.Consequence) {
	for i := range count {
		all = append(all, v1.Consequence{Kind: kind, Object: settings, Path: fmt.Sprint("/data/", i), After: after})
	}
	return all
}

func named(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name}}}
}

func TestAConfirmationCoversExactlyItsConsequences(t *testing.T) {
	seen := slices.Concat(consequencesOf(2, v1.ConsequenceField, "1"), consequencesOf(1, v1.ConsequenceChecksum, `"aa"`))
	order := &v1.Order{Confirmed: ToConfirm(seen)}
	for name, c := range map[string]struct {
		now   []v1.Consequence
		holds bool
	}{
		"in another order": {slices.Concat(seen[2:], seen[:2]), true},
		"another checksum": {slices.Concat(seen[:2], consequencesOf(1, v1.ConsequenceChecksum, `"bb"`)), true},
		"another value":    {slices.Concat(consequencesOf(2, v1.ConsequenceField, "2"), seen[2:]), false},
		"one more":         {slices.Concat(consequencesOf(3, v1.ConsequenceField, "1"), seen[2:]), false},
		"one fewer":        {seen[1:], false},
	} {
		NewWithT(t).Expect(Confirms(order, c.now)).To(Equal(c.holds), name)
	}
	NewWithT(t).Expect(Confirms(&v1.Order{}, seen)).To(BeFalse(), "an approval as a pull request has seen none")
}

func TestNobodyIsAskedToConfirmWhatCannotBeShown(t *testing.T) {
	for name, c := range map[string]struct {
		consequences []v1.Consequence
		refused      bool
	}{
		"the most":          {consequencesOf(maxConsequences, v1.ConsequenceField, "1"), false},
		"one more":          {consequencesOf(maxConsequences+1, v1.ConsequenceField, "1"), true},
		"a long value":      {consequencesOf(1, v1.ConsequenceField, strings.Repeat("a", maxConsequenceBytes)), true},
		"long once escaped": {consequencesOf(1, v1.ConsequenceField, strings.Repeat("`", maxConsequenceBytes/2)), true},
		"long and unshown":  {consequencesOf(1, v1.ConsequenceChecksum, strings.Repeat("a", maxConsequenceBytes)), true},
	} {
		NewWithT(t).Expect(fault.Refused(CheckShowable(c.consequences))).To(Equal(c.refused), name)
	}
}

func TestTheLargestEditFitsACondition(t *testing.T) {
	g, long := NewWithT(t), strings.Repeat("+", 100_000)
	proof := forge.Proof{Consequences: consequencesOf(maxConsequences, v1.ConsequenceField, long[:60]), Diff: long, Files: slices.Repeat([]string{long}, 50), Target: named("settings-b")}
	g.Expect(CheckShowable(proof.Consequences)).To(Succeed())
	edit := EditOf(proof, settings)
	text := (&approvals.Confirmation{Consequences: describeAll(edit.Consequences), Edit: edit}).Text()
	g.Expect(len(text)).To(BeNumerically("<=", 32768))
	g.Expect(text).To(And(ContainSubstring("/data/99 "), ContainSubstring("and 40 more"), HaveSuffix("(cut short)")))
	g.Expect(edit.Successor).To(HaveField("Name", "settings-b"))
}

func TestWhoseFaultARejectionIs(t *testing.T) {
	invalid := func(paths ...string) error {
		var faults field.ErrorList
		for _, path := range paths {
			faults = append(faults, field.Forbidden(field.NewPath(path), "not here"))
		}
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "web", faults)
	}
	forbidden := func(why string) error { return apierrors.NewForbidden(schema.GroupResource{}, "web", errors.New(why)) }
	denied, outage := forbidden(`admission webhook "policy" denied the request`), apierrors.NewServiceUnavailable("down")
	const refusal, retry = "refusal", "retry"
	for name, c := range map[string]struct {
		edited, original error
		want             string
	}{
		"accepted":                     {nil, invalid("a"), "accepted a dry run"},
		"made invalid":                 {invalid("a"), nil, refusal},
		"denied for the edit":          {denied, nil, refusal},
		"invalid in a further field":   {invalid("a", "b"), invalid("a"), refusal},
		"invalid, and denied before":   {invalid("a"), denied, refusal},
		"invalid before too":           {invalid("a"), invalid("a", "b"), "proves nothing"},
		"denied before too":            {denied, denied, "proves nothing"},
		"no rights":                    {forbidden(`User "x" cannot create resource "configmaps" in API group ""`), nil, "not checked"},
		"Config Sync":                  {forbidden(`admission webhook "v1.admission-webhook.configsync.gke.io" denied the request`), nil, "not checked"},
		"an outage":                    {outage, nil, retry},
		"an outage at the second look": {invalid("a"), outage, retry},
	} {
		says, err := judgeRehearsal(c.edited, func() error { return c.original })
		if fault.Refused(err) {
			says = refusal
		} else if err != nil && !fault.Lasting(err) {
			says = retry
		}
		NewWithT(t).Expect(says).To(ContainSubstring(c.want), name)
	}
	NewWithT(t).Expect(Rehearse(t.Context(), target.Client{}, nil, v1.GitOpsOwner{}, forge.Proof{Target: named(render.Unknown)})).To(ContainSubstring("not checked"))
}
