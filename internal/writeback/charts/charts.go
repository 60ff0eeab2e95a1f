// Package charts downloads Helm charts from HTTP repositories and OCI registries, on allowed hosts only.
package charts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/writeback/hosts"
)

const (
	maxChartSize = 32 << 20
	maxIndexSize = 64 << 20
)

// ErrUnavailable marks a download that failed for a reason that may pass.
var ErrUnavailable = hosts.ErrUnavailable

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

// Client downloads each chart, and reads each repository's index, once. It is safe for concurrent use.
type Client struct {
	access *hosts.Access

	mutex   sync.Mutex
	done    map[Ref]download
	indexes map[string]index // by URL
}

type download struct {
	archive []byte
	err     error
}

// New returns a client for one plan.
func New(access *hosts.Access) *Client {
	return &Client{access: access, done: map[Ref]download{}, indexes: map[string]index{}}
}

// Get returns a chart's archive.
func (c *Client) Get(ctx context.Context, ref Ref) ([]byte, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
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
		archive, err = c.fromRegistry(ctx, path.Join(base.Host, base.Path, ref.Name), ref.Version, ref.PlainHTTP)
	} else {
		archive, err = c.fromIndex(ctx, base, ref)
	}
	if err != nil {
		return nil, fmt.Errorf("download chart %s: %w", path.Join(base.Host, base.Path, ref.Name), c.access.Explain(err))
	}
	return archive, nil
}

// cached returns a version of a chart from the cache, or else from get. Only what cannot move is kept.
func (c *Client) cached(chart, version string, get func() ([]byte, error)) ([]byte, error) {
	if !isExact(version) {
		return get()
	}
	key := c.access.Key("chart "+chart, version)
	if archive := c.access.Cache.Get(key); archive != nil {
		return archive, nil
	}
	archive, err := get()
	if err == nil {
		c.access.Cache.Put(key, archive)
	}
	return archive, err
}

// isExact reports whether a version is a whole one, or a digest.
func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil || strings.Contains(version, "sha256:")
}

type index struct {
	Entries map[string][]release `yaml:"entries"`
	err     error
}

type release struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

func (c *Client) fromIndex(ctx context.Context, base *url.URL, ref Ref) ([]byte, error) {
	chart := base.String() + " " + ref.Name
	if isExact(ref.Version) {
		return c.cached(chart, ref.Version, func() ([]byte, error) {
			found, err := c.find(ctx, base, ref)
			if err != nil {
				return nil, err
			}
			return c.archive(ctx, base, found)
		})
	}
	found, err := c.find(ctx, base, ref)
	if err != nil {
		return nil, err
	}
	return c.cached(chart, found.Version, func() ([]byte, error) { return c.archive(ctx, base, found) })
}

// find looks a chart up in its repository's index.
func (c *Client) find(ctx context.Context, base *url.URL, ref Ref) (release, error) {
	known, ok := c.indexes[base.String()]
	if !ok {
		text, err := c.access.Read(ctx, base.JoinPath("index.yaml"), maxIndexSize)
		if known.err = err; err == nil {
			if err := yaml.Unmarshal(text, &known); err != nil {
				known.err = fmt.Errorf("read index.yaml: %w", err)
			}
		}
		c.indexes[base.String()] = known
	}
	if known.err != nil {
		return release{}, known.err
	}
	var versions []string
	releases := slices.DeleteFunc(slices.Clone(known.Entries[ref.Name]), func(r release) bool { return len(r.URLs) == 0 })
	for _, r := range releases {
		versions = append(versions, r.Version)
	}
	i, err := newest(versions, ref.Version)
	if err != nil {
		return release{}, err
	}
	return releases[i], nil
}

// archive downloads what an entry of an index points to.
func (c *Client) archive(ctx context.Context, base *url.URL, r release) ([]byte, error) {
	location, err := base.Parse(r.URLs[0])
	if err != nil {
		return nil, err
	}
	if location.Scheme == "oci" { // The entry's digest may be the manifest's, and the registry's own are checked.
		name, version := splitReference(location.Path, r.Version)
		return c.fromRegistry(ctx, path.Join(location.Host, name), version, false)
	}
	archive, err := c.access.Read(ctx, location, maxChartSize)
	sum, want := sha256.Sum256(archive), strings.TrimPrefix(r.Digest, "sha256:")
	if err == nil && want != "" && want != hex.EncodeToString(sum[:]) {
		return nil, errors.New("the archive does not match the digest in index.yaml")
	}
	return archive, err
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
