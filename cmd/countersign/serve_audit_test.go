package main

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/countersign/countersign/internal/audit"
)

func TestAuditSettings(t *testing.T) {
	for setting, want := range map[string]string{
		"--audit-export-url=/var/audit":                        "",
		"--audit-export-url=file:///var/audit":                 "",
		"--audit-export-url=s3://bucket/logs?region=eu-west-1": "",
		"--audit-export-schedule=@every 10m":                   "",
		"--audit-max-backlog=0":                                "",
		"--audit-export-url=audit":                             "an absolute path",
		"--audit-export-url=https://bucket":                    "s3://, gs:// or azblob://",
		"--audit-export-url=file://var/audit":                  "three slashes",
		"--audit-export-url=gs://":                             "names no bucket",
		"--audit-export-url=s3://key:hunter2@bucket":           "must not hold credentials",
		"--audit-export-url=s3://key:hunter2/x@bucket":         "an absolute path",
		"--audit-export-schedule=hourly":                       "expected exactly 5 fields",
		"--audit-export-schedule=TZ=UTC":                       "takes no zone",
		"--audit-export-schedule=0 0 30 2 *":                   "never comes",
		"--audit-retention=-1h":                                "cannot be negative",
		"--audit-max-backlog=256m":                             "a size such as 256Mi",
		"--audit-max-backlog=-1Gi":                             "a size such as 256Mi",
		"--audit-max-backlog=lots":                             "a size such as 256Mi",
	} {
		g, part, flags := NewWithT(t), &auditPart{}, pflag.NewFlagSet("", pflag.ContinueOnError)
		part.addFlags(flags)
		g.Expect(flags.Parse([]string{setting})).To(Succeed())
		if want == "" {
			g.Expect(part.check()).To(Succeed(), setting)
		} else {
			g.Expect(part.check()).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hunter2")))), setting)
		}
	}
}

func TestDoctorAdvisesPackingOnlyWhereNobodyHasDecided(t *testing.T) {
	g := NewWithT(t)
	advice := (&auditPart{undecided: true}).probes()[1]
	g.Expect(advice.Try(t.Context())).To(MatchError(ContainSubstring("off in an upgraded installation")))
	g.Expect(advice).To(And(HaveField("Advisory", true), HaveField("Mend", ContainSubstring("--audit-packing=on"))))
	g.Expect((&auditPart{}).probes()[1]).To(And(HaveField("Try", BeNil()), HaveField("Subject", HaveSuffix("--audit-packing=off"))))
	on := &auditPart{}
	on.packer.Size = audit.PackSize
	g.Expect(on.probes()[1].Try(t.Context())).To(Succeed())
}
