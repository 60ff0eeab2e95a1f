//go:build image

package image

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/registry"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
)

const registryUser, registryToken = "releaser", "a-token"

// registryServer lets anybody read, and only registryUser write.
type registryServer struct{ *httptest.Server }

func startRegistry() *registryServer {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Clients ask /v2/ how to sign in.
		public := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.URL.Path != "/v2/"
		if user, token, _ := r.BasicAuth(); !public && (user != registryUser || token != registryToken) {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	DeferCleanup(server.Close)
	return &registryServer{server}
}

// authorityOf returns a file with the certificate by which a client can trust the server.
func authorityOf(server *httptest.Server) string {
	return write(filepath.Join(GinkgoT().TempDir(), "ca.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func (r *registryServer) host() string { return r.Listener.Addr().String() }

func (r *registryServer) repository() string { return r.host() + "/example/countersign" }

func (r *registryServer) chart() string { return "oci://" + r.repository() + "/charts/countersign" }

// image is what a node has after a pull. layer is a file.
type image struct {
	ocispec.ImageConfig
	digest, layer string
}

// pull uses ORAS, which shares no code with the image's writer, and checks each blob's digest.
func (r *registryServer) pull(tag string) image {
	GinkgoHelper()
	repository := must(remote.NewRepository(r.repository()))
	repository.Client = r.Client()
	fetch := func(blob ocispec.Descriptor) []byte { return must(content.FetchAll(ctx, repository, blob)) }
	tagged := must(repository.Resolve(ctx, tag))
	index := decode[ocispec.Index](fetch(tagged))
	Expect(index.Manifests).To(HaveLen(1))
	Expect(index.Manifests[0].Platform.OS + "/" + index.Manifests[0].Platform.Architecture).To(Equal(platform))
	manifest := decode[ocispec.Manifest](fetch(index.Manifests[0]))
	Expect(manifest.Layers).To(HaveLen(1))
	return image{
		ImageConfig: decode[ocispec.Image](fetch(manifest.Config)).Config, digest: tagged.Digest.String(),
		layer: write(filepath.Join(GinkgoT().TempDir(), "layer.tar.gz"), fetch(manifest.Layers[0])),
	}
}

// unpack returns a new folder with the image's files.
func (i image) unpack() string {
	GinkgoHelper()
	root := GinkgoT().TempDir()
	must(run("tar", "-xzpf", i.layer, "-C", root))
	return root
}
