package target

import (
	"errors"
	"fmt"
	"io"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

var configMaps = schema.GroupResource{Resource: "configmaps"}

func TestWhatIsWorthAnotherTry(t *testing.T) {
	g := NewWithT(t)
	for _, err := range []error{
		io.ErrUnexpectedEOF, apierrors.NewConflict(configMaps, "a", io.EOF), apierrors.NewUnauthorized(""),
		apierrors.NewTooManyRequests("", 1), apierrors.NewInternalError(io.EOF), apierrors.NewServiceUnavailable(""),
	} {
		g.Expect(Transient(fmt.Errorf("writing: %w", err))).To(BeTrue(), "%v", err)
	}
	for _, err := range []error{
		patch.ErrInvalid, ErrUnknownKind, apierrors.NewAlreadyExists(configMaps, "a"), apierrors.NewNotFound(configMaps, "a"),
		apierrors.NewForbidden(configMaps, "a", io.EOF), apierrors.NewBadRequest(""),
	} {
		g.Expect(Transient(fmt.Errorf("writing: %w", err))).To(BeFalse(), "%v", err)
	}
	g.Expect(Transient(nil)).To(BeFalse())
}

func TestAWebhooksRefusalIsNotALackOfRights(t *testing.T) {
	g := NewWithT(t)
	forbidden := func(cause string) error { return apierrors.NewForbidden(configMaps, "a", errors.New(cause)) }
	g.Expect(DeniedByRBAC(forbidden(`User "u" cannot patch resource "configmaps" in API group "" in the namespace "shop"`))).To(BeTrue())
	g.Expect(DeniedByRBAC(forbidden(`admission webhook "guard" denied the request: you cannot change this`))).To(BeFalse())
}

func TestAnErrorDoesNotQuoteTheWholeObject(t *testing.T) {
	echoed := apierrors.NewBadRequest(` "" is invalid: patch: Invalid value: "{\"data\":{\"other\":\"private\",\"size\":3}}": json: cannot unmarshal number`)
	NewWithT(t).Expect(withoutEcho(echoed)).To(MatchError("json: cannot unmarshal number"))
}

func TestATargetHasOneKey(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Key(v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"})).To(Equal("Deployment.apps/shop/web"))
	g.Expect(Key(v1alpha1.ObjectRef{APIVersion: "apps/v2", Kind: "Deployment", Namespace: "shop", Name: "web", Subresource: "resize"})).To(Equal("Deployment.apps/shop/web"))
	g.Expect(Key(v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: "shop"})).To(Equal("Namespace//shop"))
}

func TestARehearsalRemovesOnlyWhatTheLastManifestHad(t *testing.T) {
	g := NewWithT(t)
	for kind, want := range map[string]types.PatchType{
		"apiVersion: v1, kind: ConfigMap":          types.StrategicMergePatchType,
		"apiVersion: example.com/v1, kind: Widget": types.MergePatchType,
	} {
		merge, err := threeWay(
			object(g, "{"+kind+", data: {size: small, dropped: a}}"),
			object(g, "{"+kind+", data: {size: large}}"),
			object(g, "{"+kind+", data: {size: small, dropped: a, foreign: b}}"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(merge.Type()).To(Equal(want))
		g.Expect(merge.Data(nil)).To(MatchJSON(`{"data":{"size":"large","dropped":null}}`))
	}
}
