package gitops

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ReadKubeconfig does without the deferred loader, which in a Pod would take an empty file for this cluster.
func ReadKubeconfig(name string) (*rest.Config, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: name}).Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
}

// FromKubeconfig returns the hub that a file names at the time of each request. A bad file fails the requests, until it is mended.
func FromKubeconfig(name string) (*Direct, error) {
	return NewCluster(&rest.Config{Host: "https://hub", Transport: &kubeconfig{name: name}})
}

// kubeconfig sends each request to the file's server, whatever host the request names.
type kubeconfig struct {
	name string

	mu      sync.Mutex
	content []byte
	server  *url.URL
	next    http.RoundTripper
}

func (k *kubeconfig) RoundTrip(request *http.Request) (*http.Response, error) {
	server, next, err := k.load()
	if err != nil {
		return nil, fmt.Errorf("reading the hub's kubeconfig: %w", err)
	}
	address := server.JoinPath(request.URL.EscapedPath())
	address.RawQuery = request.URL.RawQuery
	request = request.Clone(request.Context())
	request.URL, request.Host = address, ""
	return next.RoundTrip(request)
}

func (k *kubeconfig) load() (*url.URL, http.RoundTripper, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	content, err := os.ReadFile(k.name)
	if err != nil || k.next != nil && bytes.Equal(content, k.content) {
		return k.server, k.next, err
	}
	config, err := ReadKubeconfig(k.name)
	if err != nil {
		return nil, nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, nil, err
	}
	next, err := rest.TransportFor(config)
	if err != nil {
		return nil, nil, err
	}
	// JoinPath leaves a path relative if the URL has none.
	server.Path, server.RawPath = path.Join("/", server.Path), ""
	k.content, k.server, k.next = content, server, next
	return server, next, nil
}
