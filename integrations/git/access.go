package git

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/countersign/countersign/internal/forge"
)

// tokenUser is the name that goes with a token.
const tokenUser = "x-access-token"

// Remotes say where each repository is, and with which login.
type Remotes interface {
	Access(ctx context.Context, repository string) (forge.Access, error)
}

// Host is one Git host with one token.
type Host interface {
	// CloneURL returns the address of owner/name, without credentials.
	CloneURL(repository string) string
	// Token returns the password for it.
	Token(ctx context.Context) (string, error)
}

type oneHost struct{ Host }

func (h oneHost) Access(ctx context.Context, repository string) (forge.Access, error) {
	token, err := h.Token(ctx)
	return forge.Access{URL: h.CloneURL(repository), Username: tokenUser, Password: token}, err
}

// accesses holds those of one job's repositories. The child process learns no other host's login.
type accesses map[string]forge.Access

func accessFor(ctx context.Context, remotes Remotes, job forge.Job) (all accesses, err error) {
	all = accesses{}
	for _, source := range append([]forge.Source{{Repository: job.Repository}}, job.Others...) {
		if all[source.Repository], err = remotes.Access(ctx, source.Repository); err != nil {
			return nil, fmt.Errorf("getting a token for %s: %w", source.Repository, err)
		}
	}
	return all, nil
}

func (all accesses) redact(text string) string {
	var pairs []string
	for _, access := range all {
		if access.Password != "" {
			header := base64.StdEncoding.EncodeToString([]byte(access.Username + ":" + access.Password))
			pairs = append(pairs, header, "[token]", access.Password, "[token]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
