package gitops

import "fmt"

// Host is a choice of Git hosts, such as those to which pull requests go.
type Host interface {
	// Repository returns the name of the repository at a URL, if that is on one of them.
	Repository(url string) (name string, ok bool)
}

// Editable returns the owner's sources that a pull request on the host can change, or a *Refusal that says why there is none.
func (f *Found) Editable(host Host) ([]Source, error) {
	var editable []Source
	var whyNot []string
	for _, source := range f.Sources {
		switch _, ours := host.Repository(source.URL); {
		case source.Refusal != "":
			whyNot = append(whyNot, source.Refusal)
		case !ours:
			whyNot = append(whyNot, fmt.Sprintf("%s is not a repository on a GitHub, GitLab or Gitea host that Countersign is configured for.", source.URL))
		default:
			editable = append(editable, source)
		}
	}
	if len(editable) == 0 {
		return nil, &Refusal{Reason: ReasonUnsupported, Message: append(whyNot, Name(f.Owner)+" names no source.")[0]}
	}
	return editable, nil
}
