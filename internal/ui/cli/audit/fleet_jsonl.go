package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

// The files in a cluster's folder: the first two, or else the last.
const (
	exportName  = "audit.jsonl"
	keysName    = "keys.pem"
	leftOutName = "left-out.txt"
)

// written is an export that has been read back and verified.
type written struct {
	audit.Summary
	file   string
	public keys.Public
}

// writeEach exports each cluster into a file of its name.
func (e *export) writeEach(ctx context.Context, clusters []members.Cluster, scratch string) ([]members.Answer[written], error) {
	return members.Ask(ctx, clusters, func(ctx context.Context, cluster members.Cluster, c client.WithWatch) (written, error) {
		w := written{file: filepath.Join(scratch, cluster.Name), public: cluster.Keys}
		file, err := createNew(w.file)
		if err != nil {
			return w, err
		}
		if cluster.Hub {
			w.Summary, w.public, err = e.writeOwn(ctx, file, c, keys.Open(c, cluster.Namespace))
		} else {
			w.Summary, err = audit.ExportUnsealed(ctx, file, c, cluster.Namespace, cluster.Keys, e.selection)
		}
		if err == nil {
			_, err = file.Seek(0, io.SeekStart)
		}
		if err == nil {
			// A member can sign a line that is no record. With Each, every line is decoded.
			err = (&audit.Verifier{Keys: w.public, Unsealed: true, Each: func(audit.Record) error { return nil }}).Read(ctx, file)
		}
		return w, cmp.Or(explainMember(cluster, err), file.Close())
	})
}

func (w written) notes(cluster members.Cluster) []string {
	notes := []string{about(cluster, describe(w.Summary))}
	if w.Pruned > 0 {
		notes = append(notes, about(cluster, prunedNote(w.Pruned)))
	}
	return notes
}

// writeMember prints one member's export, and nothing of one that does not verify.
func (e *export) writeMember(cmd *cobra.Command) error {
	// Escapes would break the signed lines.
	if cli.IsTerminal(cmd.OutOrStdout()) {
		return cli.Usagef("a member's jsonl export holds its text as it was signed, which could steer a terminal: send it to a file, or use --format csv")
	}
	clusters, err := e.clusters(cmd.Context())
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "countersign-audit-*")
	if err != nil {
		return fmt.Errorf("a member's export needs a temporary file: %w", err)
	}
	defer os.RemoveAll(scratch)
	answers, err := e.writeEach(cmd.Context(), clusters, scratch)
	if err := cmp.Or(err, members.Failures(answers)); err != nil {
		return err
	}
	w := answers[0].Value
	file, err := os.Open(w.file)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(cmd.OutOrStdout(), file); err != nil {
		return err
	}
	tell(cmd, append(w.notes(clusters[0]), fmt.Sprintf("Check it with 'countersign audit verify --unsealed', and the keys of 'countersign audit keys --member %s'.", e.member)))
	return e.matched(w.Records)
}

// writeFolder gives each cluster a folder in --dir.
func (e *export) writeFolder(cmd *cobra.Command) error {
	if entries, err := os.ReadDir(e.dir); len(entries) > 0 {
		return cli.Usagef("--dir %s is not empty: give a new folder, so that no earlier export passes for this one", e.dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cli.Usagef("--dir: %w", err)
	}
	clusters, err := e.clusters(cmd.Context())
	if err != nil {
		return err
	}
	// No cluster's name starts with a dot.
	scratch := filepath.Join(e.dir, ".unverified")
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return cli.Usagef("--dir: %w", err)
	}
	defer os.RemoveAll(scratch)
	answers, err := e.writeEach(cmd.Context(), clusters, scratch)
	if err != nil {
		return err
	}
	var records int64
	var failures []error
	for _, answer := range answers {
		if err := place(filepath.Join(e.dir, answer.Name), answer); err != nil {
			failures = append(failures, err)
		} else if answer.Failure == "" {
			records += answer.Value.Records
			tell(cmd, answer.Value.notes(answer.Cluster))
		}
	}
	folder := filepath.Join(e.dir, "CLUSTER")
	tell(cmd, []string{fmt.Sprintf("Check each with 'countersign audit verify --unsealed --keys %s %s'.", filepath.Join(folder, keysName), filepath.Join(folder, exportName))})
	return cmp.Or(errors.Join(append(failures, members.Failures(answers))...), e.matched(records))
}

func place(folder string, answer members.Answer[written]) error {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	if answer.Failure != "" {
		return os.WriteFile(filepath.Join(folder, leftOutName), []byte(answer.Missing()+"\n"), 0o600)
	}
	public, err := answer.Value.public.PEM()
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, keysName), public, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(answer.Value.file, filepath.Join(folder, exportName))
}
