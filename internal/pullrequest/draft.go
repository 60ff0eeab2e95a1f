package pullrequest

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/writeback"
)

// Draft is what a pull request should do.
type Draft struct {
	// Owner is the one whose source is edited.
	Owner *gitops.Found
	// Changes are made together or not at all.
	Changes []writeback.Change
	// Autoscaled and ClusterName are what the live objects show. They mean what they do in a writeback.Request.
	Autoscaled  map[string]string
	ClusterName string
	// Exact is for fields that were worked out from the cluster's copy of the target.
	Exact bool
	// Branch and Time must be the same at each try, so that it makes the same commit in the same place.
	Branch string
	Time   time.Time
	Story  Story
	// Vet has the last word on a proof. A draft without it takes no consequences.
	Vet func(context.Context, forge.Proof) (Remarks, error)
}

// Drafter reads what a draft takes. It is called only when there is something to prove.
type Drafter func(context.Context) (*Draft, error)

// Ledger is where the caller keeps one pull request, so that it outlasts a crash.
type Ledger interface {
	// Pull returns the working copy, or nil before there is one. The publisher changes it in place.
	Pull() *v1.PullRequest
	// Set replaces the working copy.
	Set(*v1.PullRequest)
	// Record audits that the proof's commit is about to be pushed. If it fails, nothing is.
	Record(context.Context, forge.Proof) error
	// Store makes the working copy last, before a push. What changes after that is the caller's to store, and may be lost.
	Store(context.Context) error
}

var notInBranch = regexp.MustCompile(`[^a-z0-9]+`)

// Branch names a cluster's branch about a topic, which may be any text. The id, of at least 12 characters, tells it from others.
func Branch(cluster, topic, id string) string {
	name := notInBranch.ReplaceAllString(strings.ToLower(topic), "-")
	return fmt.Sprintf("countersign/%s/%s-%s", cluster, strings.Trim(name[:min(len(name), 50)], "-"), id[:12])
}
