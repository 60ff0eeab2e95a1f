// Package secretfile reads credentials from files, anew at each use, so that a rotated Secret needs no restart.
package secretfile

import (
	"fmt"
	"os"
	"strings"
)

// File is the path of a file that holds one credential.
type File string

// Read returns the credential without surrounding white space. An empty file is an error, because
// an empty signing secret would make every signature check meaningless.
func (f File) Read() (string, error) {
	content, err := os.ReadFile(string(f))
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(content))
	if secret == "" {
		return "", fmt.Errorf("%s is empty", f)
	}
	return secret, nil
}
