package audit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/keys"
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

// exportFiles replaces each folder by the exports in it, whose names sort oldest first.
func exportFiles(paths []string) (files []string, err error) {
	for _, path := range paths {
		if path == "-" {
			files = append(files, path)
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, cli.Exit(cli.ExitUsage, err)
		}
		if !info.IsDir() {
			files = append(files, path)
			continue
		}
		names, _ := fs.Glob(os.DirFS(path), "*.jsonl")
		if len(names) == 0 {
			return nil, cli.Usagef("%s holds no .jsonl file; scheduled exports are in a folder named after the cluster", path)
		}
		for _, name := range names {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, nil
}

// verified is an export that has passed.
type verified struct {
	File string `json:"file"`
	audit.Summary
}

func verifyFiles(cmd *cobra.Command, verifier *audit.Verifier, paths []string) (passed []verified, err error) {
	files, err := exportFiles(paths)
	if err != nil {
		return nil, err
	}
	for _, path := range files {
		if err := verifyFile(cmd, verifier, path); err != nil {
			return nil, err
		}
		for _, summary := range verifier.Exports[len(passed):] {
			passed = append(passed, verified{path, summary})
		}
	}
	return passed, nil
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
	err := verifier.Read(cmd.Context(), asSaved(in))
	if _, faulty := errors.AsType[*audit.Fault](err); faulty {
		return cli.Exit(cli.ExitNo, fmt.Errorf("%s does not verify: %w", path, err))
	}
	return err
}
