// Package charts downloads Helm charts from HTTP repositories and OCI registries, on allowed hosts only.
package charts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
)

const (
	maxChartSize = 32 << 20
	maxIndexSize = 64 << 20
	timeout      = time.Minute
)

// ErrUnavailable marks a download that failed for a reason that may pass.
var ErrUnavailable = errors.New("the chart's host is unavailable")

// Ref names a chart.
type Ref struct {
	// Repository is an http://, https:// or oci:// URL.
	Repository string
	// Name is the chart's name. It is empty if an OCI URL already ends in it.
	Name string
	// Version is a version or a range; for OCI also a tag or a digest. Empty is the newest.
	Version string
	// PlainHTTP reaches an OCI registry without TLS.
	PlainHTTP bool
}

// Client downloads each chart once. It sends no credentials, and is not safe for concurrent use.
type Client struct {
	http *http.Client
	done map[Ref]download
}

type download struct {
	archive []byte
	err     error
}

// New returns a client for hosts given as name or name:port, where * stands for any part of a name.
func New(allowedHosts []string) *Client {
	return &Client{http: &http.Client{Transport: guard(allowedHosts), Timeout: timeout}, done: map[Ref]download{}}
}

// network is taken before a process that renders seals the default transport.
var network = http.DefaultTransport

// guard sees every request, so redirects and token services are held to the list too.
type guard []string

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	host := strings.ToLower(request.URL.Host)
	allows := func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), host)
		return matched || strings.EqualFold(pattern, host)
	}
	if !slices.ContainsFunc(g, allows) {
		return nil, fmt.Errorf("%s is not an allowed chart host", host)
	}
	response, err := network.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, errors.Join(fmt.Errorf("%w: %s answered %s", ErrUnavailable, host, response.Status), response.Body.Close())
	}
	return response, nil
}

// Get returns a chart's archive.
func (c *Client) Get(ctx context.Context, ref Ref) ([]byte, error) {
	d, ok := c.done[ref]
	if !ok {
		d.archive, d.err = c.download(ctx, ref)
		c.done[ref] = d
	}
	return d.archive, d.err
}

func (c *Client) download(ctx context.Context, ref Ref) (archive []byte, err error) {
	base, err := url.Parse(strings.TrimSuffix(ref.Repository, "/") + "/")
	if err != nil || !slices.Contains([]string{"http", "https", "oci"}, base.Scheme) {
		return nil, fmt.Errorf("the repository of chart %s is not an http, https or oci URL", ref.Name)
	}
	if base.User = nil; base.Scheme == "oci" {
		archive, err = c.fromRegistry(ctx, base, ref)
	} else {
		archive, err = c.fromIndex(ctx, base, ref)
	}
	if request, ok := errors.AsType[*url.Error](err); ok { // Its URL may be a signed one.
		if err = request.Err; request.Timeout() {
			err = fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("download chart %s: %w", path.Join(base.Host, base.Path, ref.Name), err)
	}
	return archive, nil
}

type release struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

func (c *Client) fromIndex(ctx context.Context, base *url.URL, ref Ref) ([]byte, error) {
	text, err := c.read(ctx, base.JoinPath("index.yaml"), maxIndexSize)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]release `yaml:"entries"`
	}
	if err := yaml.Unmarshal(text, &index); err != nil {
		return nil, fmt.Errorf("read index.yaml: %w", err)
	}
	var versions []string
	releases := slices.DeleteFunc(index.Entries[ref.Name], func(r release) bool { return len(r.URLs) == 0 })
	for _, r := range releases {
		versions = append(versions, r.Version)
	}
	i, err := newest(versions, ref.Version)
	if err != nil {
		return nil, err
	}
	location, err := base.Parse(releases[i].URLs[0])
	if err != nil {
		return nil, err
	}
	archive, err := c.read(ctx, location, maxChartSize)
	sum, want := sha256.Sum256(archive), strings.TrimPrefix(releases[i].Digest, "sha256:")
	if err == nil && want != "" && want != hex.EncodeToString(sum[:]) {
		return nil, errors.New("the archive does not match the digest in index.yaml")
	}
	return archive, err
}

func (c *Client) read(ctx context.Context, location *url.URL, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s for %s", location.Host, response.Status, path.Base(location.Path))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", path.Base(location.Path), limit>>20)
	}
	return body, nil
}

// newest returns the position of the wanted version, or else of the highest one in the wanted range.
func newest(versions []string, want string) (int, error) {
	if i := slices.Index(versions, want); i >= 0 {
		return i, nil
	}
	if want == "" {
		want = "*"
	}
	allowed, err := semver.NewConstraint(want)
	if err != nil {
		return 0, fmt.Errorf("version %q: %w", want, err)
	}
	var best *semver.Version
	position := 0
	for i, text := range versions {
		if v, err := semver.NewVersion(text); err == nil && allowed.Check(v) && (best == nil || v.GreaterThan(best)) {
			best, position = v, i
		}
	}
	if best == nil {
		return 0, fmt.Errorf("no version matches %q", want)
	}
	return position, nil
}
