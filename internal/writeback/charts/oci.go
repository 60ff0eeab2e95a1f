package charts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func (c *Client) fromRegistry(ctx context.Context, base *url.URL, ref Ref) ([]byte, error) {
	repository, err := remote.NewRepository(path.Join(base.Host, base.Path, ref.Name))
	if err != nil {
		return nil, err
	}
	repository.Client = &auth.Client{Client: c.http, Cache: auth.NewCache()}
	repository.PlainHTTP = ref.PlainHTTP || net.ParseIP(base.Hostname()).IsLoopback()
	tag, err := resolveTag(ctx, repository, ref.Version)
	if err != nil {
		return nil, err
	}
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
	_, notExact := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	_, notRange := semver.NewConstraint(version)
	return notExact != nil && notRange == nil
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
