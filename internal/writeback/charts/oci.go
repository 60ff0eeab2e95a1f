package charts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// splitReference parts name:tag or name@digest, of which the digest counts.
func splitReference(reference, otherwise string) (name, version string) {
	name, digest, _ := strings.Cut(reference, "@")
	name, tag, _ := strings.Cut(name, ":")
	return name, cmp.Or(digest, tag, otherwise)
}

// fromRegistry downloads a version of host/path/chart.
func (c *Client) fromRegistry(ctx context.Context, chart, version string, plainHTTP bool) ([]byte, error) {
	repository, err := remote.NewRepository(chart)
	if err != nil {
		return nil, err
	}
	address := &url.URL{Scheme: "https", Host: repository.Reference.Host()}
	if repository.PlainHTTP = plainHTTP || net.ParseIP(address.Hostname()).IsLoopback(); repository.PlainHTTP {
		address.Scheme = "http"
	}
	// The login goes to the registry, or to the token service that the registry itself names, if that host is allowed too.
	login, _ := c.access.Logins.For(address)
	credential := auth.StaticCredential(address.Host, auth.Credential{Username: login.Username, Password: login.Password})
	repository.Client = &auth.Client{Client: c.access.Plain(), Cache: auth.NewCache(), Credential: credential}
	var archive []byte
	tag, err := resolveTag(ctx, repository, version)
	if err == nil {
		archive, err = c.cached(address.Scheme+" oci://"+chart, strings.ReplaceAll(tag, "_", "+"), func() ([]byte, error) { return pull(ctx, repository, tag) })
	}
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok { // Its text holds a URL that may be a signed one.
		return nil, fmt.Errorf("%s answered %d %s%s", answer.URL.Host, answer.StatusCode, http.StatusText(answer.StatusCode), c.access.Advice(address, answer.StatusCode))
	}
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		return nil, fmt.Errorf("%s asks for a login%s", address.Host, c.access.Advice(address, http.StatusUnauthorized))
	}
	return archive, err
}

func pull(ctx context.Context, repository *remote.Repository, tag string) ([]byte, error) {
	_, text, err := oras.FetchBytes(ctx, repository, tag, oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, fmt.Errorf("read the manifest: %w", err)
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType != chartLayer {
			continue
		}
		if layer.Size > maxChartSize {
			return nil, fmt.Errorf("it is larger than %d MiB", maxChartSize>>20)
		}
		return content.FetchAll(ctx, repository, layer)
	}
	return nil, errors.New("the artifact is not a Helm chart")
}

func isRange(version string) bool {
	_, notRange := semver.NewConstraint(version)
	return !isExact(version) && notRange == nil
}

// resolveTag turns a range into a tag. A tag cannot hold a +, so Helm writes _ for it.
func resolveTag(ctx context.Context, repository *remote.Repository, version string) (string, error) {
	if version != "" && !isRange(version) {
		return strings.ReplaceAll(version, "+", "_"), nil
	}
	tags, err := registry.Tags(ctx, repository)
	if err != nil {
		return "", err
	}
	versions := make([]string, len(tags))
	for i, tag := range tags {
		versions[i] = strings.ReplaceAll(tag, "_", "+")
	}
	i, err := newest(versions, version)
	if err != nil {
		return "", err
	}
	return tags[i], nil
}
