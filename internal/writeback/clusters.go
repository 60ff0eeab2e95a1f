package writeback

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/render"
)

// ClusterNameOf returns the name for the cluster that Config Sync writes on each object that it applies, or "".
func ClusterNameOf(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	return live.GetAnnotations()["configmanagement.gke.io/cluster-name"]
}

func clusterName(request Request) string {
	name := cmp.Or(request.ClusterName, ClusterNameOf(request.Owner))
	for _, related := range request.Related {
		name = cmp.Or(name, ClusterNameOf(related))
	}
	return name
}

// refuseClusters refuses a target that Config Sync applies to other clusters too.
func (p *planner) refuseClusters(target render.Object) *Refusal {
	others := strings.Join(target.Clusters, ", ")
	if p.repo.renderer.Cluster == "" {
		return refuse("%s selects %s for %s, and this cluster's name is not known. Give `plan` --config-sync-cluster, or give Config Sync a cluster name.", p.owner.name, p.target, others)
	}
	return refuse("%s also applies %s to %s. Give this cluster a manifest of its own, with a cluster selector.", p.owner.name, p.target, others)
}
