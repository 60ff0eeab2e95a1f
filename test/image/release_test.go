//go:build image

package image

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"oras.land/oras-go/v2/content/oci"
)

// describe gives each file's mode and checksum.
func describe(root string) map[string]string {
	GinkgoHelper()
	files := map[string]string{}
	Expect(fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if files[name] = must(entry.Info()).Mode().String(); entry.Type().IsRegular() {
			files[name] += fmt.Sprintf(" %x", sha256.Sum256(must(os.ReadFile(filepath.Join(root, name)))))
		}
		return nil
	})).To(Succeed())
	return files
}

var _ = Describe("A release", func() {
	name := func() string { return "countersign-" + version + "-linux-" + runtime.GOARCH }

	It("has a checksum for each file", func() {
		var sums []string
		for _, file := range []string{name() + ".tar.gz", name() + ".spdx.json", "countersign-" + version + ".tgz", "image.tar"} {
			sums = append(sums, fmt.Sprintf("%x  %s\n", sha256.Sum256(must(os.ReadFile(filepath.Join(dist, file)))), file))
		}
		Expect(strings.Lines(string(must(os.ReadFile(filepath.Join(dist, "SHA256SUMS")))))).To(ConsistOf(sums))
		Expect(os.ReadDir(dist)).To(HaveLen(len(sums) + 1))
	})

	It("publishes the archive's image under its digest, and says where it came from", func() {
		archived := must(must(oci.NewFromTar(ctx, filepath.Join(dist, "image.tar"))).Resolve(ctx, version))
		Expect(pulled.digest).To(Equal(archived.Digest.String()))
		Expect(pulled.Labels).To(And(
			HaveKeyWithValue("org.opencontainers.image.version", version), HaveKeyWithValue("org.opencontainers.image.source", source),
			HaveKeyWithValue("org.opencontainers.image.revision", strings.TrimSpace(must(run("git", "rev-parse", "HEAD"))))))
	})

	It("ships one program in the archive and the image, and lists each of its modules in the SBOM", func() {
		unpacked := GinkgoT().TempDir()
		must(run("tar", "-xzpf", filepath.Join(dist, name()+".tar.gz"), "-C", unpacked, "--strip-components=1"))
		program := filepath.Join(unpacked, "countersign")
		must(run("cmp", program, filepath.Join(pulled.unpack(), "countersign")))
		Expect(run(filepath.Join(unpacked, "kubectl-countersign"), "version")).To(HavePrefix("countersign " + version + " "))

		type module struct{ Name, VersionInfo string }
		listed := decode[struct{ Packages []module }](must(os.ReadFile(filepath.Join(dist, name()+".spdx.json")))).Packages
		linked := regexp.MustCompile(`\tdep\t(\S+)\t(\S+)\th1:`).FindAllStringSubmatch(must(run("go", "version", "-m", program)), -1)
		Expect(linked).NotTo(BeEmpty())
		for _, dependency := range linked {
			Expect(listed).To(ContainElement(module{dependency[1], dependency[2]}))
		}
	})

	It("has the files that the Dockerfile's build stage makes", func() {
		GinkgoT().Setenv("DIST", GinkgoT().TempDir())
		commands := regexp.MustCompile(`(?m)^RUN (.*)$`).FindAllStringSubmatch(string(must(os.ReadFile(checkout+"/Dockerfile"))), -1)
		Expect(commands).To(HaveLen(2), "the first only downloads modules")
		must(run("env", "TARGETOS=linux", "TARGETARCH="+runtime.GOARCH, "VERSION="+version, "sh", "-c", commands[1][1]))
		Expect(describe(filepath.Join(os.Getenv("DIST"), "root"))).To(And(HaveKey("countersign"), Equal(describe(pulled.unpack()))))
	})

	It("refuses a version that the chart does not have", func() {
		Expect(run(".ci/release", "build", version+"1", published.repository())).Error().To(MatchError(ContainSubstring("Chart.yaml does not say")))
	})
})
