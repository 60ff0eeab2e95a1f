package archive

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/objectstore"
)

func exporter(destination string) *Exporter {
	GinkgoHelper()
	return &Exporter{
		Log: auditLog, Destination: must(ParseDestination(destination)), Schedule: must(ParseSchedule("0 * * * *")),
		Retention: 24 * time.Hour, Monitor: monitor, Clock: now,
	}
}

func s3URL(prefix string) string {
	return "s3://" + objectstore.Bucket + "/" + prefix + "?use_path_style=true&endpoint=" + seaweed.Endpoint
}

// archived verifies the files that the log says were written, and returns their records, a prune by its type.
func archived(ctx context.Context, destination, prefix string) string {
	GinkgoHelper()
	store := must(must(ParseDestination(destination)).open(ctx))
	defer store.Close()
	var ids []string
	verifier := audit.Verifier{Keys: must(ring.Public(ctx)), Each: func(r audit.Record) error {
		if r.Type == audit.TypePrune {
			r.ID = "prune"
		}
		ids = append(ids, r.ID)
		return nil
	}}
	for _, match := range regexp.MustCompile(`"file"="([^"]+)"`).FindAllStringSubmatch(string(output.Contents()), -1) {
		file := must(store.Open(ctx, prefix+match[1]))
		Expect(errors.Join(verifier.Read(ctx, file), file.Close())).To(Succeed())
	}
	return strings.Join(ids, " ")
}

var _ = Describe("the scheduled export", func() {
	var volume string
	BeforeEach(func() {
		volume = GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(volume, "logs"), 0o700)).To(Succeed())
	})

	DescribeTable("runs at the start and on schedule, and prunes what is past retention", func(ctx context.Context, at func(prefix string) string) {
		write(ctx, 1, "a", "b")
		start(exporter(at("logs")))
		Expect(archived(ctx, at(""), "logs/")).To(Equal("a b"), string(output.Contents()))

		write(ctx, 1, "c")
		pass(29 * time.Minute)
		Expect(archived(ctx, at(""), "logs/")).To(Equal("a b"))
		pass(time.Minute)
		Expect(archived(ctx, at(""), "logs/")).To(Equal("a b c"))
		Expect(value(lastExport)).To(BeEquivalentTo(now.Now().Unix()))
		Expect(value(backlogSegments)).To(BeZero())
		Expect(output).NotTo(gbytes.Say("pruned"))

		pass(25 * time.Hour)
		Expect(output).To(gbytes.Say(`pruned the audit log" "segments"=2`))
		pass(time.Hour)
		Expect(archived(ctx, at(""), "logs/")).To(Equal("a b c prune"))
	},
		Entry("to a folder", func(prefix string) string { return filepath.Join(volume, prefix) }),
		Entry("to SeaweedFS's S3", s3URL),
		Entry("to a stand-in for GCS", func(prefix string) string { return "gs://audit/" + prefix }),
		Entry("to a stand-in for Azure", func(prefix string) string { return "azblob://audit/" + prefix }),
	)

	It("uploads a large file to S3 in parts", func(ctx context.Context) {
		write(ctx, 900<<10, "a", "b", "c", "d", "e", "f", "g")
		start(exporter(s3URL("large")))
		Expect(archived(ctx, s3URL("large"), "")).To(Equal("a b c d e f g"), string(output.Contents()))
	})

	DescribeTable("leaves no file behind if the content fails", func(ctx context.Context, destination func() string) {
		store := must(must(ParseDestination(destination())).open(ctx))
		defer store.Close()
		broken := errors.New("the API server went away")
		Expect(store.Write(ctx, "half.jsonl", func(w io.Writer) error {
			must(w.Write(make([]byte, 4<<10)))
			return broken
		})).To(MatchError(broken))
		Expect(store.List(nil).Next(ctx)).Error().To(MatchError(io.EOF))
	}, Entry("in a folder", func() string { return GinkgoT().TempDir() }), Entry("in S3", func() string { return s3URL("half") }))

	It("prunes nothing while the bucket refuses it, says so, and tries again after a minute", func(ctx context.Context) {
		GinkgoT().Setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret-key")
		write(ctx, 1, "a", "b", "c")
		failures := value(exportFailures)
		e := exporter(s3URL("refused"))
		e.Retention = -time.Hour
		start(e)
		Expect(value(exportFailures) - failures).To(BeEquivalentTo(1))
		Expect(string(output.Contents())).To(And(ContainSubstring("SignatureDoesNotMatch"), Not(ContainSubstring("secret-key")), Not(ContainSubstring("pruned"))))
		Expect(value(backlogSegments)).To(BeEquivalentTo(3))
		Expect(e.Failure()).To(MatchError(ContainSubstring("SignatureDoesNotMatch")))

		GinkgoT().Setenv("AWS_SECRET_ACCESS_KEY", objectstore.SecretKey)
		pass(time.Minute)
		Expect(archived(ctx, s3URL("refused"), "")).To(Equal("a b c"))
		Expect(e.Failure()).To(Succeed())
	})

	It("does not make a folder that is missing, as a volume may not be mounted", func(ctx context.Context) {
		write(ctx, 1, "a")
		dir := filepath.Join(GinkgoT().TempDir(), "volume")
		start(exporter(dir))
		Expect(output).To(gbytes.Say("volume: no such file"))
		Expect(dir).NotTo(BeADirectory())
	})
})
