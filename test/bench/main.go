// Bench measures the real server in a sandbox, and prints each figure beside a bare PATCH on the same API server.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

type settings struct {
	program, dir   string
	sizes, members []int
	samples        int
	idle           time.Duration
	profile        bool
}

func main() {
	var s settings
	pflag.StringVar(&s.program, "program", "bin/countersign", "the program to measure")
	pflag.StringVar(&s.dir, "dir", "bin/bench", "folder for the server's log and the profiles")
	pflag.IntSliceVar(&s.sizes, "sizes", []int{20, 1000, 10000}, "numbers of settled patches to measure at")
	pflag.IntSliceVar(&s.members, "members", nil, "measure a fleet's hub instead, with none and then with these numbers of members")
	pflag.IntVar(&s.samples, "samples", 21, "approvals and repairs to time at each size")
	pflag.DurationVar(&s.idle, "idle", 70*time.Second, "how long to count the requests of a settled server")
	pflag.BoolVar(&s.profile, "profile", false, "also list the requests of each approval and repair, and save heap profiles")
	pflag.Parse()
	log.SetLogger(logr.Discard())
	if err := run(s); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s settings) (err error) {
	if slices.Sort(s.sizes); len(s.sizes) == 0 || s.sizes[0] < 5 || s.samples < 1 {
		return errors.New("--sizes must each be at least 5, and --samples at least 1")
	}
	servers := 0
	if slices.Sort(s.members); len(s.members) > 0 {
		if servers = realMembers; s.members[0] < 1 {
			return errors.New("--members must each be at least 1")
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	b, err := start(ctx, s, servers)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Stop()) }()
	fmt.Printf("%s %s/%s, %d cores for the API server, etcd, the stand-ins and Countersign\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if err := b.prepare(ctx); err != nil {
		return err
	}
	if servers > 0 {
		return measureFleet(ctx, b)
	}
	for _, size := range s.sizes {
		fmt.Printf("\n%d patches\n", size)
		for _, step := range []func(context.Context, int) error{b.restart, b.rest, b.repairs, b.approvals, b.memory} {
			if err := step(ctx, size); err != nil {
				return fmt.Errorf("at %d patches: %w; the server's log is in %s", size, err, s.dir)
			}
		}
	}
	return nil
}

func report(figure, format string, args ...any) {
	fmt.Printf("  %-36s %s\n", figure, fmt.Sprintf(format, args...))
}
