package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
)

// maxKeyFile is room for thousands of keys, and refuses an export that was given by mistake.
const maxKeyFile = 1 << 20

// asSaved reads text that PowerShell has redirected, as UTF-16 or with a byte order mark.
func asSaved(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func readKeys(path string) (keys.Public, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, cli.Exit(cli.ExitUsage, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(asSaved(file), maxKeyFile+1))
	if err != nil {
		return nil, cli.Exit(cli.ExitUsage, err)
	}
	if len(text) > maxKeyFile {
		return nil, cli.Usagef("%s is over %d MiB, so it is no file of keys", path, maxKeyFile>>20)
	}
	public, err := keys.ParsePEM(text)
	if err != nil {
		return nil, cli.Usagef("%s: %w", path, err)
	}
	return public, nil
}

// scheduledName finds the last segment in the name of a scheduled export.
var scheduledName = regexp.MustCompile(`^\d+-(\d+)-[0-9a-f]{8}\.jsonl$`)

// exportFiles returns a file, or the exports in a folder, oldest first.
func exportFiles(path string) (files []string, folder bool, err error) {
	if path == "-" {
		return []string{path}, false, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, false, cli.Exit(cli.ExitUsage, err)
	}
	if !info.IsDir() {
		return []string{path}, false, nil
	}
	names, _ := fs.Glob(os.DirFS(path), "*.jsonl")
	if len(names) == 0 {
		return nil, true, cli.Usagef("%s holds no .jsonl file; scheduled exports are in a folder named after the cluster", path)
	}
	// An export that starts again from the floor begins before older ones, and ends after them.
	slices.SortStableFunc(names, func(a, b string) int {
		return strings.Compare(scheduledName.ReplaceAllString(a, "$1"), scheduledName.ReplaceAllString(b, "$1"))
	})
	for _, name := range names {
		files = append(files, filepath.Join(path, name))
	}
	return files, true, nil
}

// verified is an export that has passed.
type verified struct {
	File string `json:"file"`
	audit.Summary
}

func verifyFiles(cmd *cobra.Command, verifier *audit.Verifier, paths []string) (passed []verified, err error) {
	for i, path := range paths {
		files, folder, err := exportFiles(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := verifyFile(cmd, verifier, file); err != nil {
				return nil, err
			}
			for _, summary := range verifier.Exports[len(passed):] {
				passed = append(passed, verified{file, summary})
			}
		}
		if lack := missingTail(passed); lack != "" && folder && i == len(paths)-1 {
			return nil, cli.Exit(cli.ExitNo, fmt.Errorf("%s does not verify: the tail is missing. %s A file was removed, or the export is still running", path, lack))
		}
	}
	return passed, nil
}

// missingTail names the segments that a checkpoint has seen and no file holds.
func missingTail(passed []verified) string {
	var last, head int64
	for _, export := range passed {
		if last = max(last, export.Last); export.Selection.Whole() {
			head = max(head, export.Head)
		}
	}
	if last >= head {
		return ""
	}
	return fmt.Sprintf("The log went on to segment %d, and these files end at %d.", head, last)
}

// missingStart says that the log began before the first file, unless that file says so itself.
func missingStart(passed []verified) string {
	first := slices.MinFunc(passed, func(a, b verified) int { return cmp.Compare(a.First, b.First) })
	if first.First <= 1 || first.Pruned > 0 || !first.Selection.Whole() {
		return ""
	}
	return fmt.Sprintf("These files begin at segment %d: the earlier ones are not among them.", first.First)
}

func verifyFile(cmd *cobra.Command, verifier *audit.Verifier, path string) error {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return cli.Exit(cli.ExitUsage, err)
		}
		defer file.Close()
		in = file
	}
	err := verifier.Read(cmd.Context(), asSaved(io.TeeReader(in, cli.Meter(cmd.ErrOrStderr()))))
	if _, faulty := errors.AsType[*audit.Fault](err); faulty {
		return cli.Exit(cli.ExitNo, fmt.Errorf("%s does not verify: %w", path, err))
	}
	return err
}
