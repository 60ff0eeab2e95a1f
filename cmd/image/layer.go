package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"os"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// file is an entry of a tar archive. A folder's name ends in a slash.
type file struct {
	name    string
	mode    int64
	content []byte
}

// layer returns all that is in the image, as a tar archive.
func layer(programPath string) ([]byte, error) {
	program, programErr := os.ReadFile(programPath)
	license, licenseErr := os.ReadFile("LICENSE")
	if err := errors.Join(programErr, licenseErr); err != nil {
		return nil, err
	}
	return pack([]file{
		{"LICENSE", 0o644, license},
		{"countersign", 0o755, program},
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, certificates()},
		{"tmp/", 0o1777, nil},
	})
}

// certificates returns Mozilla's roots as go.mod pins them, since this machine's differ from the next one's.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is distrusted after a date.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// pack gives each file to root and dates it to 1970, so that nothing of this machine or this day gets in.
func pack(files []file) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, f := range files {
		if err := writer.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: time.Unix(0, 0)}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}
