package judge

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// meterVariable names the file in which this program, started again, notes what a command cost.
const meterVariable = "EDITRATE_METER"

type cost struct{ CPUSeconds, PeakMiB float64 }

// MeterIfAsked runs the command in the arguments, and exits as it does. A child's peak memory starts at its parent's, so
// plan has to be started by a process that is still small.
func MeterIfAsked() {
	file := os.Getenv(meterVariable)
	if file == "" {
		return
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	state := cmd.ProcessState
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		peak /= 1024
	}
	noted, _ := json.Marshal(cost{(state.UserTime() + state.SystemTime()).Seconds(), peak})
	if err := os.WriteFile(file, noted, 0o644); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(state.ExitCode())
}
