package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
)

// Build compiles countersign, and any other packages given, into a folder, and returns countersign's path.
// It takes this program's tags, so that the compiled packages are reused, and its race detector if that is wanted.
//
// The programs are linked below bin/, where Go leaves those alone that are up to date, so all suites share one link.
// Each gets a copy, which no later build changes under it.
func Build(ctx context.Context, dir string, race bool, others ...string) (string, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	shared := filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "bin", "test", "programs"+strings.Join(buildFlags(race), ""))
	lock, err := lockFolder(shared)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := BuildFrom(ctx, ".", shared, race, others...); err != nil {
		return "", err
	}
	return filepath.Join(dir, "countersign"), os.CopyFS(dir, os.DirFS(shared))
}

// BuildFrom compiles the source in another folder, straight into dir.
func BuildFrom(ctx context.Context, source, dir string, race bool, others ...string) (string, error) {
	// Debugging information would double the time to link.
	args := append([]string{"build", "-C", source, "-ldflags=-w", "-o", dir + string(filepath.Separator)}, buildFlags(race)...)
	args = append(append(args, "github.com/countersign/countersign/cmd/countersign"), others...)
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building countersign: %w\n%s", err, output)
	}
	return filepath.Join(dir, "countersign"), nil
}

func buildFlags(race bool) (flags []string) {
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if race && setting.Key == "-race" || setting.Key == "-tags" {
			flags = append(flags, setting.Key+"="+setting.Value)
		}
	}
	return flags
}

// lockFolder makes a folder, and waits until no other process holds it. Closing the file lets it go.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		_ = folder.Close()
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return folder, nil
}
