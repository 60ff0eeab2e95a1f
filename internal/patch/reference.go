package patch

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
)

// maxName is past what any kind allows but RBAC's, which set no limit.
const maxName = 1024

// ValidateManifest refuses an object to create that no request could reach.
func ValidateManifest(ref v1alpha1.ObjectRef, at *field.Path) field.ErrorList {
	return validateRef(ref, at, at.Child("metadata"))
}

// ValidateRef refuses a reference that no request could reach.
func ValidateRef(ref v1alpha1.ObjectRef, at *field.Path) field.ErrorList {
	return validateRef(ref, at, at)
}

func validateRef(ref v1alpha1.ObjectRef, typeAt, nameAt *field.Path) field.ErrorList {
	return slices.Concat(validateType(ref.APIVersion, ref.Kind, typeAt),
		ValidateNamespace(ref.Namespace, nameAt.Child("namespace")), validateName(ref.Name, nameAt.Child("name")))
}

// validateType refuses an apiVersion or a kind, both members of at, that no API server can serve.
func validateType(apiVersion, kind string, at *field.Path) (errs field.ErrorList) {
	parsed, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || len(validation.IsDNS1123Label(parsed.Version)) > 0 || parsed.Group != "" && len(validation.IsDNS1123Subdomain(parsed.Group)) > 0 {
		errs = append(errs, invalid(at.Child("apiVersion"), apiVersion, "must be a version or group/version in lower case, such as v1 or apps/v1"))
	}
	if len(validation.IsDNS1035Label(strings.ToLower(kind))) > 0 {
		errs = append(errs, invalid(at.Child("kind"), kind, "must be a kind such as Deployment: up to 63 letters, digits and hyphens, with no group"))
	}
	return errs
}

// validateName refuses a name that cannot stand in the path of a request.
func validateName(name string, at *field.Path) (errs field.ErrorList) {
	switch {
	case name == "":
		return field.ErrorList{field.Required(at, "")}
	case len(name) > maxName:
		return field.ErrorList{field.TooLong(at, "", maxName)}
	}
	for _, problem := range content.IsPathSegmentName(name) {
		errs = append(errs, field.Invalid(at, name, problem))
	}
	return errs
}

// ValidateNamespace refuses a name that no namespace can have. An empty one stands for none.
func ValidateNamespace(namespace string, at *field.Path) field.ErrorList {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return field.ErrorList{invalid(at, namespace, "must be a namespace's name: up to 63 lower-case letters, digits and hyphens, with no hyphen first or last")}
	}
	return nil
}

// invalid quotes the value only if it is short enough to read.
func invalid(at *field.Path, value, rule string) *field.Error {
	if len(value) > maxName {
		return field.Invalid(at, field.OmitValueType{}, rule)
	}
	return field.Invalid(at, value, rule)
}
