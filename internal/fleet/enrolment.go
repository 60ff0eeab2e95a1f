package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/standing"
)

// LabelMember is the value of Label on a member's Secret.
const LabelMember = "member"

// Enrolment is what a hub keeps of one member, in a Secret. Nothing that the member says can change it.
type Enrolment struct {
	// Cluster is the member's --cluster-name, and Namespace where Countersign runs there.
	Cluster, Namespace string
	Kubeconfig         []byte
	// Keys verify the member's audit log.
	Keys keys.Public
	// Since is when the member first joined.
	Since time.Time
}

// SecretName names the one Secret that counts for a cluster, so that no two members share a name.
func SecretName(cluster string) string {
	if len(validation.IsDNS1123Label(cluster)) == 0 {
		return "countersign-member-" + cluster
	}
	return fmt.Sprintf("countersign-member.%.10x", sha256.Sum256([]byte(cluster)))
}

// Secret encodes the enrolment for a hub that runs in a namespace.
func (e Enrolment) Secret(namespace string) (*corev1.Secret, error) {
	public, err := e.Keys.PEM()
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: SecretName(e.Cluster), Labels: map[string]string{Label: LabelMember}},
		Data:       map[string][]byte{"cluster": []byte(e.Cluster), "namespace": []byte(e.Namespace), "kubeconfig": e.Kubeconfig, "keys.pem": public},
	}, err
}

// EnrolmentOf decodes a member's Secret. Beside an error, it has the cluster's name if that is sound.
func EnrolmentOf(secret *corev1.Secret) (e Enrolment, err error) {
	text := func(entry string) string { return strings.TrimSpace(string(secret.Data[entry])) }
	if name := text("cluster"); name == "" || !standing.IsClusterName(name) {
		return e, fmt.Errorf("the entry cluster of Secret %s is not a cluster's name", secret.Name)
	} else if SecretName(name) != secret.Name {
		return e, fmt.Errorf("the Secret of cluster %s must be named %s, not %s", name, SecretName(name), secret.Name)
	}
	e = Enrolment{Cluster: text("cluster"), Namespace: cmp.Or(text("namespace"), "countersign"), Kubeconfig: secret.Data["kubeconfig"], Since: secret.CreationTimestamp.Time}
	if len(validation.IsDNS1123Label(e.Namespace)) > 0 {
		return e, fmt.Errorf("the entry namespace of Secret %s is not a namespace's name", secret.Name)
	}
	if e.Keys, err = keys.ParsePEM(secret.Data["keys.pem"]); err != nil {
		return e, fmt.Errorf("the entry keys.pem of Secret %s: %w", secret.Name, err)
	}
	return e, nil
}

// MemberSecrets returns the Secrets of a hub's members, by name.
func MemberSecrets(ctx context.Context, c client.Reader, namespace string) ([]corev1.Secret, error) {
	var list corev1.SecretList
	if err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{Label: LabelMember}); err != nil {
		return nil, fmt.Errorf("listing the members' Secrets in the namespace %s: %w", namespace, err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, nil
}
