package proposals

import (
	"context"
	"io"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

// annotationCluster says where an item of `list --all-clusters` is stored. It is only in the output.
const annotationCluster = "countersign.dev/cluster"

// readFleet reads the hub and its members.
func (l *listing) readFleet(ctx context.Context, hub *session, read entryReader, selector client.ListOption) ([]members.Answer[[]entry], error) {
	if l.output.String() == cli.Name {
		return nil, cli.Usagef("a name does not say its cluster: with --all-clusters, use -o json or the table")
	}
	clusters, err := l.members.Fleet(ctx, hub.WithWatch, l.hubNamespace)
	if err != nil {
		return nil, err
	}
	return members.Ask(ctx, clusters, func(ctx context.Context, cluster members.Cluster, c client.WithWatch) ([]entry, error) {
		s := *hub
		s.Client = proposer.Client{WithWatch: c}
		entries, err := read(ctx, &s, selector)
		if err != nil {
			return nil, err
		}
		objects := make([]client.Object, len(entries))
		for i := range entries {
			entries[i].place(cluster.Name)
			objects[i] = entries[i].object
		}
		// What cannot be printed is to fail its own cluster, and not the whole list.
		return entries, l.output.Print(io.Discard, listOf(objects), func(*cli.Text) {})
	})
}

// place marks an entry with its cluster, over whatever the object says.
func (e *entry) place(cluster string) {
	annotations := e.object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[annotationCluster] = cluster
	e.object.SetAnnotations(annotations)
	row := members.Row(cluster, append(e.cells, e.wide...))
	usual := 1 + len(e.cells)
	e.cells, e.wide = row[:usual], row[usual:]
}
