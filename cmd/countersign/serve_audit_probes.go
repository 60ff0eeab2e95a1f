package main

import (
	"context"
	"errors"

	"github.com/countersign/countersign/controllers/inquiry"
)

// probes are what doctor says of the log. They run on the leader, as the packer does.
func (a *auditPart) probes() []inquiry.Probe {
	const area = "Audit log"
	warning, refused := a.monitor.Verdict()
	room := inquiry.Probe{
		Area: area, Subject: "The backlog", Works: "is " + a.monitor.Usage(), Advisory: !refused,
		Mend: "Do so, or raise --audit-max-backlog if etcd has the room.",
		Try: func(context.Context) error {
			if warning != "" {
				return errors.New(warning)
			}
			return nil
		},
	}
	packing := inquiry.Probe{Area: area, Subject: "Packing", Advisory: true}
	switch {
	case a.packer.Size > 0:
		packing.Works, packing.Try = "is on", func(context.Context) error { return a.packer.Failure() }
		packing.Mend = "Apply this version's CRDs and roles, and restore what the log lacks. It is tried again every ten minutes."
	case a.undecided:
		packing.Try = func(context.Context) error {
			return errors.New("it is off in an upgraded installation, so the log takes about ten times the room")
		}
		packing.Mend = "Once you will not go back to a release that cannot read packs, set --audit-packing=on. Set it to off to end this advice."
	default:
		packing.Subject = "The server runs with --audit-packing=off"
	}
	if a.url == "" {
		return []inquiry.Probe{room, packing}
	}
	return []inquiry.Probe{room, packing, {
		Area: area, Subject: "The export", Works: "has not failed", Try: func(context.Context) error { return a.exporter.Failure() },
		Mend: "Check --audit-export-url, its credentials, and that the Pod can reach it. Nothing is pruned until an export succeeds.",
	}}
}
