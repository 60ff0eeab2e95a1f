package writeback

import (
	"errors"
	"net/http"
)

// SealNetwork makes every request through http.DefaultTransport fail, for the rest of the process. Kustomize downloads
// through it and has no switch for that, so this stops a remote file that vetting a kustomization has missed.
// Package hosts still reaches those that are allowed.
func SealNetwork() { http.DefaultTransport = sealed{} }

type sealed struct{}

func (sealed) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("Kustomize may not download by itself") //nolint:staticcheck // Kustomize is a name.
}
