package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
)

// Build compiles countersign, and any other packages given, into a folder, and returns countersign's path.
// It takes this program's tags, so that the compiled packages are reused, and its race detector if that is wanted.
func Build(ctx context.Context, dir string, race bool, others ...string) (string, error) {
	return BuildFrom(ctx, ".", dir, race, others...)
}

// BuildFrom is Build for the source in another folder.
func BuildFrom(ctx context.Context, source, dir string, race bool, others ...string) (string, error) {
	// Debugging information would double the time to link.
	args := []string{"build", "-C", source, "-ldflags=-w", "-o", dir + string(filepath.Separator)}
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if race && setting.Key == "-race" || setting.Key == "-tags" {
			args = append(args, setting.Key+"="+setting.Value)
		}
	}
	args = append(append(args, "github.com/countersign/countersign/cmd/countersign"), others...)
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building countersign: %w\n%s", err, output)
	}
	return filepath.Join(dir, "countersign"), nil
}
