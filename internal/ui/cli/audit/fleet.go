package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

func (e *export) fromHub() bool { return e.allClusters || e.member != "" }

// clusters returns those that --all-clusters or --member chooses.
func (e *export) clusters(ctx context.Context) ([]members.Cluster, error) {
	hub, ring, err := e.kube.open()
	if err != nil {
		return nil, err
	}
	if e.allClusters {
		return e.members.Fleet(ctx, hub, ring.Namespace())
	}
	member, err := e.members.Member(ctx, hub, ring.Namespace(), e.member)
	return []members.Cluster{member}, err
}

// readVerified passes on each selected event once, as one of this cluster's. A member's keys are those that it joined with.
func readVerified(ctx context.Context, cluster members.Cluster, c client.Client, selection audit.Selection, each func(audit.Record) error) (pruned int64, err error) {
	public, first := cluster.Keys, audit.Once()
	if cluster.Hub {
		if public, _, err = publicKeys(ctx, keys.Open(c, cluster.Namespace)); err != nil {
			return 0, err
		}
	}
	pruned, err = audit.Read(ctx, c, cluster.Namespace, public, selection, func(record audit.Record) error {
		if record.Cluster = cluster.Name; !first(record) {
			return nil
		}
		return each(record)
	})
	return pruned, explainMember(cluster, err)
}

func explainMember(cluster members.Cluster, err error) error {
	if !cluster.Hub && errors.Is(err, keys.ErrInvalid) {
		return fmt.Errorf("%w under the keys that it joined with; if you have rotated its audit key, run 'countersign fleet join' again", err)
	}
	return err
}

func about(cluster members.Cluster, note string) string {
	return "Cluster " + cluster.Name + ": " + note
}

// held is a cluster's part of a report. It waits in a file until the whole log has verified.
type held struct {
	file            string
	records, pruned int64
}

// fillFromHub makes one report of several logs, cluster by cluster.
func (e *export) fillFromHub(cmd *cobra.Command, r report) error {
	clusters, err := e.clusters(cmd.Context())
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "countersign-audit-*")
	if err != nil {
		return fmt.Errorf("a report from a hub needs temporary files: %w", err)
	}
	defer os.RemoveAll(scratch)
	answers, err := members.Ask(cmd.Context(), clusters, func(ctx context.Context, cluster members.Cluster, c client.WithWatch) (held, error) {
		return e.hold(ctx, cluster, c, filepath.Join(scratch, cluster.Name))
	})
	if err != nil {
		return err
	}
	var notes []string
	var records int64
	for _, answer := range answers {
		said := []string{answer.Missing()}
		if answer.Failure != "" {
			err = r.leaveOut(answer.Name, answer.Failure)
		} else {
			err = answer.Value.addTo(r)
			said = []string{about(answer.Cluster, fmt.Sprintf("%s; %s.", count(answer.Value.records), e.selection))}
			if answer.Value.pruned > 0 {
				said = append(said, about(answer.Cluster, prunedNote(answer.Value.pruned)))
			}
			tell(cmd, said)
		}
		if err != nil {
			return err
		}
		notes, records = append(notes, said...), records+answer.Value.records
	}
	return cmp.Or(r.finish(notes), members.Failures(answers), e.matched(records))
}

func (e *export) hold(ctx context.Context, cluster members.Cluster, c client.Client, path string) (held, error) {
	h := held{file: path}
	file, err := createNew(path)
	if err != nil {
		return h, err
	}
	out := bufio.NewWriter(file)
	encoder := json.NewEncoder(out)
	h.pruned, err = readVerified(ctx, cluster, c, e.selection, func(record audit.Record) error {
		h.records++
		return encoder.Encode(record)
	})
	return h, cmp.Or(err, out.Flush(), file.Close())
}

func (h held) addTo(r report) error {
	file, err := os.Open(h.file)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var record audit.Record
		if err := decoder.Decode(&record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.add(record); err != nil {
			return err
		}
	}
}

func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}
