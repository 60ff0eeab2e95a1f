package keys

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
)

const pemType = "PUBLIC KEY"

// PEM returns the keys as OpenSSL reads them, each below a line with its id.
func (p Public) PEM() ([]byte, error) {
	var text []byte
	for _, id := range slices.Sorted(maps.Keys(p)) {
		der, err := x509.MarshalPKIXPublicKey(p[id])
		if err != nil {
			return nil, fmt.Errorf("key %s: %w", id, err)
		}
		text = fmt.Appendf(text, "Key %s\n%s", id, pem.EncodeToMemory(&pem.Block{Type: pemType, Bytes: der}))
	}
	return text, nil
}

// ParsePEM reads what PEM wrote. Ids come from the keys themselves, not from the text between them.
func ParsePEM(text []byte) (Public, error) {
	public, blocks := Public{}, 0
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		key, ok := parsed.(ed25519.PublicKey)
		if !ok {
			return nil, fmt.Errorf("PEM block %d is not an Ed25519 public key", blocks)
		}
		public[ID(key)] = key
	}
	switch {
	case blocks < bytes.Count(text, []byte("-----BEGIN")):
		return nil, errors.New("a PEM block is damaged")
	case blocks == 0:
		return nil, errors.New("it holds no public key; `countersign audit keys` prints them")
	}
	return public, nil
}
