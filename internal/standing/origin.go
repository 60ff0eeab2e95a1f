package standing

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/countersign/countersign/api/v1alpha1"
)

// MadeBy names the Proposal that made a patch. It is false for a patch that was written or edited by hand.
func MadeBy(p v1alpha1.Patch) (proposal types.NamespacedName, made bool) {
	proposal.Namespace, proposal.Name, made = strings.Cut(p.GetAnnotations()[v1alpha1.AnnotationProposal], "/")
	return proposal, made
}

// Labels returns the labels that a patch carries if a Proposal made it.
func Labels(p v1alpha1.Patch) map[string]string {
	proposal, made := MadeBy(p)
	if !made {
		return nil
	}
	return map[string]string{
		v1alpha1.LabelProposal: labelValue(proposal.Name), v1alpha1.LabelProposalNamespace: labelValue(proposal.Namespace),
		v1alpha1.LabelTargetKind: labelValue(p.Target().Kind), v1alpha1.LabelTargetName: labelValue(p.Target().Name),
	}
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// labelValue returns the name if a label can hold it, and otherwise its readable start and a hash that keeps it apart from others.
func labelValue(name string) string {
	if len(validation.IsValidLabelValue(name)) == 0 {
		return name
	}
	start, sum := notInLabel.ReplaceAllString(name, "-"), sha256.Sum256([]byte(name))
	return strings.TrimLeft(fmt.Sprintf("%.52s-%x", start, sum[:5]), "._-")
}

// IsClusterName reports whether a name fits both a label's value and a Git branch's name.
func IsClusterName(name string) bool {
	return len(validation.IsValidLabelValue(name)) == 0 && !strings.Contains(name, "..") && !strings.HasSuffix(name, ".lock")
}
