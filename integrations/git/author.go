package git

import (
	"crypto/rand"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/internal/secretfile"
)

// The author of commits, unless a Worker has another.
const (
	DefaultAuthorName  = "Countersign"
	DefaultAuthorEmail = "noreply@countersign.dev"
)

// Author is who makes the commits that no host makes.
type Author struct {
	Name, Email string
	// KeyFile, if set, holds the SSH key that signs them. It is read for each job.
	KeyFile secretfile.File
}

// CheckKey reports whether the key file, if there is one, can sign.
func (a Author) CheckKey() error {
	_, err := a.read()
	return err
}

// author is an Author for one job.
type author struct{ Name, Email, Key string }

func (a Author) read() (found author, err error) {
	found = author{Name: a.Name, Email: a.Email}
	if a.KeyFile == "" {
		return found, nil
	}
	if found.Key, err = a.KeyFile.Read(); err == nil {
		_, err = found.signer()
	}
	if err != nil {
		return author{}, fmt.Errorf("--git-signing-key-file: %w", err)
	}
	return found, nil
}

// signer takes Ed25519 alone. Its signatures are the same each time, and so is the commit of a retry.
func (a author) signer() (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(a.Key))
	if err != nil || signer.PublicKey().Type() != ssh.KeyAlgoED25519 {
		return nil, errors.New("want an Ed25519 private key without a passphrase, as ssh-keygen -t ed25519 makes")
	}
	return signer, nil
}

// sign gives a commit the signature that git commit -S makes with gpg.format=ssh. OpenSSH's PROTOCOL.sshsig has the format.
func (a author) sign(commit *object.Commit) error {
	const magic, namespace, hashName = "SSHSIG", "git", "sha512"
	signer, err := a.signer()
	if err != nil {
		return err
	}
	unsigned, digest := &plumbing.MemoryObject{}, sha512.New()
	if err := commit.EncodeWithoutSignature(unsigned); err != nil {
		return err
	}
	text, err := unsigned.Reader()
	if err != nil {
		return err
	}
	if _, err := io.Copy(digest, text); err != nil {
		return err
	}
	signed := ssh.Marshal(struct{ Namespace, Reserved, Hash, Digest string }{namespace, "", hashName, string(digest.Sum(nil))})
	signature, err := signer.Sign(rand.Reader, append([]byte(magic), signed...))
	if err != nil {
		return err
	}
	blob := ssh.Marshal(struct {
		Version                                   uint32
		Key, Namespace, Reserved, Hash, Signature string
	}{1, string(signer.PublicKey().Marshal()), namespace, "", hashName, string(ssh.Marshal(signature))})
	commit.PGPSignature = strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: append([]byte(magic), blob...)})))
	return nil
}
