package bases_test

import (
	"testing"

	"github.com/countersign/countersign/internal/writeback/bases"
)

func TestParse(t *testing.T) {
	for reference, want := range map[string]bases.Base{
		"https://github.com/org/app/config/default?ref=v1":     {Repository: "https://github.com/org/app", Dir: "config/default", Ref: "v1"},
		"https://github.com/org/app//k8s/?version=a&ref=b/c":   {Repository: "https://github.com/org/app", Dir: "k8s", Ref: "b/c"},
		"http://GitHub.com/org/app.git/k8s?version=a":          {Repository: "https://github.com/org/app.git", Dir: "k8s", Ref: "a"},
		"github.com/org/app?ref=v5":                            {Repository: "https://github.com/org/app", Dir: ".", Ref: "v5"},
		"github.com:org/app/k8s":                               {Repository: "https://github.com/org/app", Dir: "k8s"},
		"git@github.com:org/app.git//k8s":                      {Repository: "https://github.com/org/app.git", Dir: "k8s"},
		"ssh://git@github.com:org/app/k8s":                     {Repository: "https://github.com/org/app", Dir: "k8s"},
		"git@git.example/org/app/k8s":                          {Repository: "https://git.example/org/app", Dir: "k8s"},
		"ssh://git@git.example:2222/group/sub/app.git/k8s":     {Repository: "https://git.example/group/sub/app.git", Dir: "k8s"},
		"git::https://me:secret@git.example:8443/a/b/c//k8s":   {Repository: "https://git.example:8443/a/b/c", Dir: "k8s"},
		"https://me@git.example/org/project/_git/app/k8s":      {Repository: "https://git.example/org/project/_git/app", Dir: "k8s"},
		"http://127.0.0.1:8000/git/org/app.git//k8s?ref=main":  {Repository: "http://127.0.0.1:8000/git/org/app.git", Dir: "k8s", Ref: "main"},
		"https://git.example/org/app//a/../b?submodules=false": {Repository: "https://git.example/org/app", Dir: "b"},
	} {
		if got, ok := bases.Parse(reference); !ok || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", reference, got, ok, want)
		}
	}
	for _, reference := range []string{"../base", "git.example/org/app", "https://git.example/app", "file:///org/app.git", "https://git.example/org/app//../other"} {
		if got, ok := bases.Parse(reference); ok {
			t.Errorf("%s is taken for %+v", reference, got)
		}
	}
}

func TestShownLeavesOutSecrets(t *testing.T) {
	if got := bases.Shown("https://me:secret@git.example/org/app//k8s?token=secret"); got != "https://git.example/org/app//k8s" {
		t.Error(got)
	}
}
