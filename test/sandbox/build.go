package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// Build compiles countersign into a folder, with the race detector if this program has it, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	args := []string{"build", "-o", dir + string(filepath.Separator)}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.CommandContext(ctx, "go", append(args, "github.com/countersign/countersign/cmd/countersign")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building countersign: %w\n%s", err, output)
	}
	return filepath.Join(dir, "countersign"), nil
}
