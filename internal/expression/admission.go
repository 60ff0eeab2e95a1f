package expression

import (
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apiserver/pkg/cel/library"
)

// The variables of a ValidatingAdmissionPolicy.
const (
	Object          = "object"
	OldObject       = "oldObject"
	NamespaceObject = "namespaceObject"
	Request         = "request"
	Authorizer      = "authorizer"
	RequestResource = "authorizer.requestResource"
)

// Admission is the language of a ValidatingAdmissionPolicy. The libraries are listed here
// because the API server's own environment optimises programs in ways that would step around the tolls.
var Admission = sync.OnceValues(func() (*Language, error) {
	return NewLanguage(
		cel.Variable(Object, cel.DynType), cel.Variable(OldObject, cel.DynType), cel.Variable(NamespaceObject, cel.DynType), cel.Variable(Request, cel.DynType),
		library.Authz(), cel.Variable(Authorizer, library.AuthorizerType), cel.Variable(RequestResource, library.ResourceCheckType),
		cel.DefaultUTCTimeZone(true), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(ext.StringsVersion(2)), ext.Sets(), ext.TwoVarComprehensions(), ext.Lists(ext.ListsVersion(3)),
		library.URLs(), library.Regex(), library.Lists(library.ListsVersion(1)), library.Quantity(), library.IP(), library.CIDR(),
		library.Format(), library.SemverLib(library.SemverVersion(1)),
	)
})
