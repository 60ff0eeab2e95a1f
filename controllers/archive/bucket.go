package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // azblob://
	_ "gocloud.dev/blob/fileblob"  // file://
	_ "gocloud.dev/blob/gcsblob"   // gs://
	_ "gocloud.dev/blob/s3blob"    // s3://
)

// partSize is the smallest part that S3 accepts. An upload holds a few of them in memory.
const partSize = 5 << 20

// Destination is a folder or a bucket.
type Destination struct{ url url.URL }

// ParseDestination reads an absolute path, or a file, s3, gs or azblob URL. A bucket's path is a prefix for the files' names.
// Errors do not quote the text, in which someone may have put a secret.
func ParseDestination(text string) (Destination, error) {
	u, err := url.Parse(text)
	if filepath.IsAbs(text) {
		u, err = &url.URL{Scheme: "file", Path: text}, nil
	}
	switch {
	case err != nil || !blob.DefaultURLMux().ValidBucketScheme(u.Scheme):
		return Destination{}, errors.New("it must be an absolute path, or begin with file://, s3://, gs:// or azblob://")
	case u.User != nil:
		return Destination{}, errors.New("it must not hold credentials; they come from the environment")
	case u.Scheme == "file" && (u.Host != "" || u.Path == ""):
		return Destination{}, errors.New("a folder's URL has three slashes, as in file:///var/audit")
	case u.Scheme != "file" && u.Host == "":
		return Destination{}, errors.New("it names no bucket")
	}
	query := u.Query()
	if u.Scheme == "file" {
		// A volume is another file system than the temporary folder, and holds nothing but the exports.
		query.Set("no_tmp_dir", "true")
		query.Set("metadata", "skip")
	} else if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		query.Set("prefix", prefix+"/"+query.Get("prefix"))
		u.Path = ""
	}
	if u.Scheme == "s3" {
		// What is read back is verified by its signatures. The SDK would log a line of its own wherever a server sends no checksum.
		query.Set("response_checksum_validation", "when_required")
	}
	u.RawQuery = query.Encode()
	return Destination{*u}, nil
}

// bucket is an open Destination.
type bucket struct{ *blob.Bucket }

func (d Destination) open(ctx context.Context) (bucket, error) {
	opened, err := blob.DefaultURLMux().OpenBucketURL(ctx, new(d.url))
	if err != nil {
		return bucket{}, fmt.Errorf("opening the destination: %w", err)
	}
	return bucket{opened}, nil
}

func (b bucket) Write(ctx context.Context, name string, content func(io.Writer) error) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w, err := b.NewWriter(ctx, name, &blob.WriterOptions{ContentType: "application/jsonl", BufferSize: partSize, MaxConcurrency: 1})
	if err != nil {
		return err
	}
	if err := content(w); err != nil {
		abandon()
		_ = w.Close()
		return err
	}
	return w.Close()
}

func (b bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.NewReader(ctx, name, nil)
}

// urlQuery finds the query of a URL that an error quotes, where Azure's SAS token travels.
var urlQuery = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]+`)

func withoutSecrets(err error) error {
	return errors.New(urlQuery.ReplaceAllString(err.Error(), "$1"))
}
