package main

import (
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// release is what an image says about where it came from.
type release struct{ version, revision, source string }

// config is how the image runs. The Dockerfile's last stage says the same.
func (r release) config() v1.Config {
	labels := map[string]string{
		"org.opencontainers.image.title":       "Countersign",
		"org.opencontainers.image.description": "Holds proposed changes to a Kubernetes cluster until a person approves them",
		"org.opencontainers.image.licenses":    "Apache-2.0",
		"org.opencontainers.image.version":     r.version,
		"org.opencontainers.image.revision":    r.revision,
		"org.opencontainers.image.source":      r.source,
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return v1.Config{
		User:       "65532:65532",
		Entrypoint: []string{"/countersign"},
		// In the environment, the address would also move the webhook under manifests that expect the flag's default.
		Cmd:          []string{"serve", "--webhook-address=:10250"},
		ExposedPorts: map[string]struct{}{"8080/tcp": {}, "8081/tcp": {}, "8082/tcp": {}, "10250/tcp": {}},
		Labels:       labels,
	}
}

// archive returns an OCI image layout as a tar archive. Its one entry is an index, with an image for each program.
func (r release) archive(programs []string) ([]byte, error) {
	index := mutate.Annotations(empty.Index, r.config().Labels).(v1.ImageIndex)
	for _, program := range programs {
		platform, err := platformOf(program)
		if err != nil {
			return nil, err
		}
		image, err := r.image(program, platform)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	dir, err := os.MkdirTemp("", "countersign-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	named := v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": r.version}}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: named})); err != nil {
		return nil, err
	}
	return packFolder(os.DirFS(dir))
}

// platformOf asks the program itself, so that an image cannot name another platform than the one that it runs on.
func platformOf(program string) (v1.Platform, error) {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return v1.Platform{}, err
	}
	built := map[string]string{}
	for _, setting := range info.Settings {
		built[setting.Key] = setting.Value
	}
	return v1.Platform{OS: built["GOOS"], Architecture: built["GOARCH"]}, checkStatic(program, built)
}

func checkStatic(program string, built map[string]string) error {
	if built["GOOS"] != "linux" || built["CGO_ENABLED"] != "0" {
		return fmt.Errorf("%s would not start in the image, which has no C library: build it with GOOS=linux and CGO_ENABLED=0", program)
	}
	return nil
}

func (r release) image(program string, platform v1.Platform) (v1.Image, error) {
	content, err := layer(program)
	if err != nil {
		return nil, err
	}
	files, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	epoch := v1.Time{Time: time.Unix(0, 0).UTC()}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: epoch, RootFS: v1.RootFS{Type: "layers"}, Config: r.config(),
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: files, History: v1.History{Created: epoch, CreatedBy: "make image"}})
}

func packFolder(folder fs.FS) ([]byte, error) {
	var files []file
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			files = append(files, file{name + "/", 0o755, nil})
			return nil
		}
		content, err := fs.ReadFile(folder, name)
		files = append(files, file{name, 0o644, content})
		return err
	})
	if err != nil {
		return nil, err
	}
	return pack(files)
}
