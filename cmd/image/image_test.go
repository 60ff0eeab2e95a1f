package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/content/oci"
)

var sample = release{version: "1.2.3", revision: "0123abc", source: "https://git.example.com/countersign"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// program builds one that does nothing.
func program(t *testing.T, platform string) string {
	system, architecture, _ := strings.Cut(platform, "/")
	dir := t.TempDir()
	NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600)).To(Succeed())
	build := exec.Command("go", "build", "-C", dir, "-trimpath", "-ldflags=-s -w", "-o", "program", "main.go")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	output, err := build.CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), string(output))
	return filepath.Join(dir, "program")
}

// archive is read with ORAS, which shares no code with the writer, and checks each blob's digest and size.
type archive struct {
	t     *testing.T
	store *oci.ReadOnlyStore
}

func (a archive) blob(of ocispec.Descriptor, mediaType string) []byte {
	NewWithT(a.t).Expect(of.MediaType).To(Equal(mediaType))
	return must(content.FetchAll(a.t.Context(), a.store, of))
}

func decode[T any](text []byte) T {
	value := new(T)
	return *must(value, json.Unmarshal(text, value))
}

func TestTheArchive(t *testing.T) {
	t.Chdir("../..")
	programs := []string{program(t, "linux/amd64"), program(t, "linux/arm64")}
	path := filepath.Join(t.TempDir(), "image.tar")
	NewWithT(t).Expect(run(sample, path, false, programs)).To(Succeed())
	a := archive{t, must(oci.NewFromTar(t.Context(), path))}
	index := decode[ocispec.Index](a.blob(must(a.store.Resolve(t.Context(), sample.version)), ocispec.MediaTypeImageIndex))
	NewWithT(t).Expect(index.Manifests).To(HaveLen(2))

	for i, architecture := range []string{"amd64", "arm64"} {
		t.Run("has an image for "+architecture, func(t *testing.T) {
			g, platform := NewWithT(t), ocispec.Platform{OS: "linux", Architecture: architecture}
			manifest := decode[ocispec.Manifest](a.blob(index.Manifests[i], ocispec.MediaTypeImageManifest))
			image := decode[ocispec.Image](a.blob(manifest.Config, ocispec.MediaTypeImageConfig))
			g.Expect([]ocispec.Platform{*index.Manifests[i].Platform, image.Platform}).To(HaveEach(platform))
			g.Expect(image.Config).To(Equal(dockerfileConfig(t)), "the Dockerfile's last stage must say the same")

			g.Expect(manifest.Layers).To(HaveLen(1))
			files := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(a.blob(manifest.Layers[0], ocispec.MediaTypeImageLayerGzip))))))
			g.Expect(image.RootFS.DiffIDs).To(ConsistOf(content.NewDescriptorFromBytes("", files).Digest))
			listing, contents := list(files)
			g.Expect(listing).To(Equal([]string{
				"-rw-r--r-- 0:0 0 LICENSE", "-rwxr-xr-x 0:0 0 countersign", "drwxr-xr-x 0:0 0 etc/", "drwxr-xr-x 0:0 0 etc/ssl/", "drwxr-xr-x 0:0 0 etc/ssl/certs/",
				"-rw-r--r-- 0:0 0 etc/ssl/certs/ca-certificates.crt", "dtrwxrwxrwx 0:0 0 tmp/",
			}))
			g.Expect(bytes.Equal(contents["countersign"], must(os.ReadFile(programs[i])))).To(BeTrue(), "the program is the one for this platform")
			g.Expect(contents["LICENSE"]).To(ContainSubstring("Apache License"))
			g.Expect(authorities(contents["etc/ssl/certs/ca-certificates.crt"])).To(ContainElements("ISRG Root X1", "DigiCert Global Root G2", "Amazon Root CA 1", "GTS Root R1"))
		})
	}

	t.Run("is the same for the same programs in another place and of another day", func(t *testing.T) {
		g := NewWithT(t)
		var copies []string
		for _, original := range programs {
			moved := filepath.Join(t.TempDir(), "moved")
			g.Expect(os.WriteFile(moved, must(os.ReadFile(original)), 0o600)).To(Succeed())
			g.Expect(os.Chtimes(moved, time.Time{}, time.Now().AddDate(-1, 0, 0))).To(Succeed())
			copies = append(copies, moved)
		}
		g.Expect(bytes.Equal(must(sample.archive(copies)), must(os.ReadFile(path)))).To(BeTrue())
	})

	t.Run("is kept when a program cannot be packed", func(t *testing.T) {
		g, before := NewWithT(t), must(os.ReadFile(path))
		g.Expect(run(sample, path, false, []string{"LICENSE"})).To(MatchError(ContainSubstring("LICENSE")))
		g.Expect(run(sample, path, true, programs)).To(MatchError(ContainSubstring("a single one")))
		g.Expect(bytes.Equal(must(os.ReadFile(path)), before)).To(BeTrue())
	})
}

func TestAProgramThatNeedsACLibraryIsRefused(t *testing.T) {
	for _, built := range []map[string]string{{"GOOS": "linux", "CGO_ENABLED": "1"}, {"GOOS": "darwin", "CGO_ENABLED": "0"}} {
		NewWithT(t).Expect(checkStatic("program", built)).To(MatchError(ContainSubstring("GOOS=linux and CGO_ENABLED=0")))
	}
}

func TestTheDockerfileBuildsWithTheGoOfGoMod(t *testing.T) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("../../go.mod"))), "\ngo ")
	NewWithT(t).Expect(os.ReadFile("../../Dockerfile")).To(ContainSubstring(" golang:%s AS build", strings.Fields(rest)[0]))
}

func list(archive []byte) (listing []string, contents map[string][]byte) {
	reader, contents := tar.NewReader(bytes.NewReader(archive)), map[string][]byte{}
	for header, err := reader.Next(); !errors.Is(err, io.EOF); header, err = reader.Next() {
		listing = append(listing, fmt.Sprintf("%s %d:%d %d %s", must(header, err).FileInfo().Mode(), header.Uid, header.Gid, header.ModTime.Unix(), header.Name))
		contents[header.Name] = must(io.ReadAll(reader))
	}
	return listing, contents
}

func authorities(text []byte) (names []string) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		names = append(names, must(x509.ParseCertificate(block.Bytes)).Subject.CommonName)
	}
	return names
}

// dockerfileConfig reads the last stage, with sample's values as its arguments. test/image compares the files.
func dockerfileConfig(t *testing.T) ocispec.ImageConfig {
	_, stage, _ := strings.Cut(string(must(os.ReadFile("Dockerfile"))), "\nFROM scratch\n")
	given, declared := map[string]string{"VERSION": sample.version, "REVISION": sample.revision, "SOURCE": sample.source}, map[string]string{}
	config := ocispec.ImageConfig{Labels: map[string]string{}, ExposedPorts: map[string]struct{}{}}
	for line := range strings.Lines(stage) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "ARG":
			for name := range strings.FieldsSeq(rest) {
				declared[name] = given[name]
			}
		case "LABEL":
			name, value, _ := strings.Cut(rest, "=")
			config.Labels[name] = os.Expand(strings.Trim(value, `"`), func(name string) string { return declared[name] })
		case "EXPOSE":
			for port := range strings.FieldsSeq(rest) {
				config.ExposedPorts[port+"/tcp"] = struct{}{}
			}
		case "USER":
			config.User = rest
		case "ENTRYPOINT":
			config.Entrypoint = decode[[]string]([]byte(rest))
		case "CMD":
			config.Cmd = decode[[]string]([]byte(rest))
		case "", "#":
		default:
			NewWithT(t).Expect(line).To(Equal("COPY --from=build /src/dist/root/ /\n"), "make image does nothing like this")
		}
	}
	return config
}
