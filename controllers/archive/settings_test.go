package archive

import (
	"fmt"
	"io"
	"net/url"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/audit"
)

func TestABucketsPathBecomesAPrefix(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{
		"/var/audit logs":                   "file:///var/audit%20logs?metadata=skip&no_tmp_dir=true",
		"gs://bucket":                       "gs://bucket",
		"azblob://bucket/a/b/?prefix=prod-": "azblob://bucket?prefix=a%2Fb%2Fprod-",
		"s3://bucket/logs?region=eu-west-1": "s3://bucket?prefix=logs%2F&region=eu-west-1&response_checksum_validation=when_required",
	} {
		destination, err := ParseDestination(text)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(destination.url.String()).To(Equal(want))
	}
}

func TestASASTokenStaysOutOfTheLog(t *testing.T) {
	err := fmt.Errorf("writing: %w", &url.Error{Op: "Put", URL: "https://account.example.com/audit/a.jsonl?" + sasToken, Err: io.EOF})
	NewWithT(t).Expect(withoutSecrets(err)).To(MatchError(`writing: Put "https://account.example.com/audit/a.jsonl": EOF`))
}

func TestTheBacklogWarnsAtHalfAndRefusesAtTheLimit(t *testing.T) {
	const limit, rest = 20 << 20, " of the audit log is not exported, and new Proposals are refused from 20 MiB, before etcd fills; an administrator must "
	for _, c := range []struct {
		monitor *Monitor
		bytes   int64
		warning string
		refused bool
	}{
		{&Monitor{}, limit, "", false},
		{&Monitor{Limit: limit}, limit/2 - 1, "", false},
		{&Monitor{Limit: limit}, limit / 2, "10 MiB" + rest + "set --audit-export-url", false},
		{&Monitor{Limit: limit}, limit - 1, "19 MiB" + rest + "set --audit-export-url", false},
		{&Monitor{Limit: limit, Exporting: true}, limit, "20 MiB" + rest + "mend the scheduled export or run it more often", true},
	} {
		if warning, refused := c.monitor.judge(audit.Backlog{Bytes: c.bytes}); warning != c.warning || refused != c.refused {
			t.Errorf("%d of %d bytes give %q, %t; want %q, %t", c.bytes, c.monitor.Limit, warning, refused, c.warning, c.refused)
		}
	}
}
