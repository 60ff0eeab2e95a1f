package setup

import (
	"bytes"
	"embed"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

const (
	valuesFile     = "values.yaml"
	scriptFile     = "install.sh"
	proposalFile   = "proposal.yaml"
	credentialsDir = "credentials"
	// firstProposal is the name in proposalFile.
	firstProposal = "first-change"
)

type file struct {
	name, about string
	mode        fs.FileMode
	content     []byte
}

//go:embed templates
var templates embed.FS

// fromTemplates are the files that have a template of their name.
var fromTemplates = []file{
	{name: valuesFile, mode: 0o644, about: "The chart's values"},
	{name: "agent.yaml", mode: 0o644, about: "The agent's service account and rights"},
	{name: "policy.yaml", mode: 0o644, about: "Lets the agent propose a change to one field of one ConfigMap"},
	{name: "target.yaml", mode: 0o644, about: "That ConfigMap, which nothing reads"},
	{name: proposalFile, mode: 0o644, about: "A first Proposal"},
	{name: scriptFile, mode: 0o755, about: "Installs all but the Proposal, with kubectl and helm"},
}

// Credentials returns the names of the chart's credentials that were given.
func (a *answers) Credentials() []string { return slices.Sorted(maps.Keys(a.secrets)) }

func (a *answers) files() ([]file, error) {
	// Go's escapes are all YAML's too.
	parsed, err := template.New("").Funcs(template.FuncMap{"yaml": strconv.Quote, "shell": shellWord}).ParseFS(templates, "templates/*")
	if err != nil {
		return nil, err
	}
	files := slices.Clone(fromTemplates)
	for i := range files {
		var content bytes.Buffer
		if err := parsed.ExecuteTemplate(&content, files[i].name+".tmpl", a); err != nil {
			return nil, err
		}
		files[i].content = content.Bytes()
	}
	files = append(files, file{name: filepath.Join(credentialsDir, ".gitignore"), mode: 0o644, content: []byte("*\n")})
	for _, name := range a.Credentials() {
		files = append(files, file{name: filepath.Join(credentialsDir, name), mode: 0o600, content: []byte(a.secrets[name]), about: "A secret, which Git ignores"})
	}
	return files, nil
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+:,./=-]*$`)

// shellWord returns text as one word of a POSIX shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// shellPath returns a file's path as one word that no program takes for a flag.
func shellPath(dir, name string) string {
	path := filepath.Join(dir, name)
	if strings.HasPrefix(path, "-") || strings.HasPrefix(path, "+") {
		path = "./" + path
	}
	return shellWord(path)
}
