package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/controllers/archive"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/installation"
)

// auditPart is the audit log's packing, its scheduled export, its pruning and the watch on its backlog.
type auditPart struct {
	url, schedule, maxBacklog string
	packing                   installation.Setting
	stdout                    bool
	// undecided is set where packing is off only because the installation is an upgraded one.
	undecided bool

	packer   archive.Packer
	exporter archive.Exporter
	monitor  archive.Monitor
}

func (a *auditPart) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.url, "audit-export-url", "", "where the audit log is exported to: a folder, or s3://, gs:// or azblob:// and a bucket; without it, nothing is pruned")
	flags.StringVar(&a.schedule, "audit-export-schedule", "0 * * * *", "cron schedule of the export, in UTC")
	flags.DurationVar(&a.exporter.Retention, "audit-retention", 30*24*time.Hour, "how long an exported audit record stays in the cluster")
	flags.Var(&a.packing, "audit-packing", "compress old audit records into packs, which older releases cannot read; auto is on in a new installation and off in an upgraded one")
	flags.StringVar(&a.maxBacklog, "audit-max-backlog", "300Mi", "size of unexported audit records at which new Proposals are refused; warnings begin at half; 0 is unlimited")
	flags.BoolVar(&a.stdout, "audit-stdout", false, "also write each audit record to standard output, as a line of JSON")
}

func (a *auditPart) check() (err error) {
	var problems []error
	if a.url != "" {
		if a.exporter.Destination, err = archive.ParseDestination(a.url); err != nil {
			problems = append(problems, fmt.Errorf("--audit-export-url: %w", err))
		}
	}
	if a.exporter.Schedule, err = archive.ParseSchedule(a.schedule); err != nil {
		problems = append(problems, fmt.Errorf("--audit-export-schedule %q: %w", a.schedule, err))
	}
	if a.exporter.Retention < 0 {
		problems = append(problems, errors.New("--audit-retention cannot be negative"))
	}
	limit, err := resource.ParseQuantity(a.maxBacklog)
	// 256m is a quarter of a byte, and 256 is no room for one record.
	if a.monitor.Limit = limit.Value(); err != nil || !limit.IsZero() && a.monitor.Limit < 1<<10 {
		problems = append(problems, fmt.Errorf("--audit-max-backlog must be a size such as 256Mi, or 0, not %q", a.maxBacklog))
	}
	return errors.Join(problems...)
}

func (a *auditPart) wire(_ context.Context, s *server) (err error) {
	if a.monitor.Watcher, err = client.NewWithWatch(s.manager.GetConfig(), client.Options{HTTPClient: s.manager.GetHTTPClient(), Mapper: s.manager.GetRESTMapper()}); err != nil {
		return err
	}
	if a.stdout {
		s.audit.Copy = os.Stdout
	}
	a.monitor.Log, a.monitor.Keys, a.monitor.Exporting, a.monitor.Clock = s.audit, s.keys, a.url != "", clock.RealClock{}
	s.backlog = &a.monitor
	a.packer.Log, a.packer.Clock, a.undecided = s.audit, clock.RealClock{}, a.packing.Undecided(s.origin)
	if a.monitor.Unpacked = !a.packing.Enabled(s.origin); !a.monitor.Unpacked {
		a.packer.Size = audit.PackSize
	}
	if err := s.manager.Add(&a.packer); err != nil {
		return err
	}
	if a.url == "" {
		ctrl.Log.Info("the audit log is kept only in the cluster, and grows until --audit-max-backlog; set --audit-export-url")
		return s.manager.Add(&a.monitor)
	}
	a.exporter.Log, a.exporter.Monitor, a.exporter.Clock = s.audit, &a.monitor, clock.RealClock{}
	return errors.Join(s.manager.Add(&a.monitor), s.manager.Add(&a.exporter))
}
