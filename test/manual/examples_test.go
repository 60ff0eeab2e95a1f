package manual

import (
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/countersign/countersign/api/v1alpha1"
)

var (
	// A shell example holds its objects in a here-document.
	separator = regexp.MustCompile(`(?m)^(---|EOF|.*<<'?EOF.*)$`)
	whole     = regexp.MustCompile(`(?m)^apiVersion: (countersign\.dev/|v1$|apps/|rbac\.)`)
)

func TestEveryWholeObjectDecodesStrictly(t *testing.T) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, clientgoscheme.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	decoded := 0
	for name, text := range pages(t) {
		for _, object := range objects(text) {
			if _, _, err := decoder.Decode([]byte(object), nil, nil); err != nil {
				t.Errorf("%s: %v, in:\n%s", name, err, object)
			}
			decoded++
		}
	}
	if decoded == 0 {
		t.Error("the manual has no example that this test recognises")
	}
}

// objects returns the examples that are whole objects of Countersign's kinds or of Kubernetes' own.
func objects(page string) []string {
	var found []string
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		indent, language, text := block[1], block[2], block[3]
		if language != "yaml" && language != "sh" {
			continue
		}
		for _, document := range separator.Split(strings.ReplaceAll("\n"+text, "\n"+indent, "\n"), -1) {
			if whole.MatchString(document) {
				found = append(found, document)
			}
		}
	}
	return found
}
