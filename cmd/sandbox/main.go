// Sandbox runs Countersign on this machine, with a real API server and stand-ins for Slack, GitHub and OIDC.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/test/demo"
	"github.com/countersign/countersign/test/sandbox"
)

func main() {
	dir := flag.String("dir", "", "folder for sandbox.json, the kubeconfigs and the server's log (required)")
	withDemo := flag.Bool("demo", false, "start with a GitOps repository, a policy and two proposals")
	auto := flag.Bool("auto", false, "walk through the demo, check each step and exit")
	workloads := flag.Bool("workloads", false, "also run kube-controller-manager and kube-scheduler over simulated nodes, so that workloads roll out")
	members := flag.Int("members", 0, "also start this many clusters, each with its own server, and join them to the first as a fleet")
	var memberFlags []string
	flag.Func("member-flag", "a flag for each member's countersign serve (repeatable)", func(value string) error {
		memberFlags = append(memberFlags, value)
		return nil
	})
	flag.Parse()
	log.SetLogger(logr.Discard())
	if err := run(sandbox.Options{Dir: *dir, Workloads: *workloads, Flags: flag.Args(), Members: *members, MemberFlags: memberFlags}, *withDemo, *auto); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(options sandbox.Options, withDemo, auto bool) (err error) {
	if options.Dir == "" {
		return errors.New("--dir is required")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Println("Starting kube-apiserver, etcd, the stand-ins and countersign serve.")
	options.Program = filepath.Join(filepath.Dir(self), "countersign")
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	if !withDemo && !auto {
		fmt.Println("Ready:", s.Path("sandbox.json"))
		<-ctx.Done()
		return nil
	}
	d := demo.Demo{Sandbox: s, Out: os.Stdout}
	if err := d.Prepare(ctx); err != nil {
		return err
	}
	if auto {
		return d.Tour(ctx)
	}
	d.Invite(ctx)
	return nil
}
