package flux

import (
	"context"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/gitops"
)

// copyRule is one step by which an ArtifactGenerator builds an artifact.
type copyRule struct {
	From, To string
	Exclude  []string
}

// artifact follows a folder of an ExternalArtifact to Git, through the ArtifactGenerator that declares it.
func (r *resolver) artifact(ctx context.Context, ref reference, folder string) gitops.Source {
	all, err := r.cluster.List(ctx, generators)
	r.note(err)
	for _, generator := range all {
		for _, artifact := range gitops.Read[[]struct {
			Name string
			Copy []copyRule
		}](generator, "/spec/artifacts") {
			if generator.GetNamespace() == ref.Namespace && artifact.Name == ref.Name {
				r.related = append(r.related, generator)
				return r.generated(ctx, generator, artifact.Copy, folder)
			}
		}
	}
	return gitops.Source{Path: folder, Refusal: fmt.Sprintf("No ArtifactGenerator that can be read declares where ExternalArtifact %s/%s comes from.", ref.Namespace, ref.Name)}
}

func (r *resolver) generated(ctx context.Context, generator *unstructured.Unstructured, rules []copyRule, folder string) gitops.Source {
	alias, origin, ok := originOf(rules, folder)
	source := gitops.Source{Path: folder, Refusal: fmt.Sprintf("%s does not copy %s whole from one folder of one source, so the file to edit cannot be told.", gitops.RefOf(generator), folder)}
	// Every source is read, since the owner is a user of each repository even where it cannot be edited.
	for _, candidate := range gitops.Read[[]struct {
		reference
		Alias string
	}](generator, "/spec/sources") {
		if followed := r.follow(ctx, generator, candidate.reference, origin); ok && candidate.Alias == alias {
			source = followed
		}
	}
	return source
}

// originOf returns the source and folder that a folder of the artifact is a plain copy of. Exactly one rule may write there.
func originOf(rules []copyRule, folder string) (alias, origin string, ok bool) {
	inside := func(child, parent string) bool { return parent == "/" || strings.HasPrefix(child+"/", parent+"/") }
	folder = path.Clean("/" + folder)
	for _, rule := range rules {
		to := path.Clean("/" + strings.TrimPrefix(rule.To, "@artifact"))
		if !inside(folder, to) && !inside(to, folder) {
			continue
		}
		from, recursive := strings.CutSuffix(strings.TrimPrefix(rule.From, "@"), "/**")
		if ok || !recursive || !inside(folder, to) || len(rule.Exclude) > 0 || strings.ContainsAny(from, "*?[{") {
			return "", "", false
		}
		alias, origin, _ = strings.Cut(from, "/")
		origin, ok = path.Join(origin, strings.TrimPrefix(folder, to)), true
	}
	return alias, origin, ok
}
