package web

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// seenHeader marks a request of static/live.js, and has the version that its page shows.
const seenHeader = "Countersign-Seen"

// live is what a page that follows the cluster tells its script.
type live struct {
	// Version changes whenever one of the page's objects does. A list has none, and is fetched less often.
	Version string
	// UID and Digest name what the reader is judging. The script replaces neither without asking.
	UID, Digest string
}

// polls reports whether a script asks, and not a person. It gets no sign-in, and takes no answer away.
func (v *visit) polls() bool { return v.Header.Get(seenHeader) != "" }

func (v *visit) versionOf(object client.Object, patches ...v1alpha1.Patch) string {
	sum := sha256.New()
	fmt.Fprintln(sum, object.GetUID(), object.GetResourceVersion(), v.cluster.Stale())
	for _, patch := range patches {
		fmt.Fprintln(sum, patch.GetUID(), patch.GetResourceVersion())
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// unchanged answers a script from the cache, if its page is up to date. A version has the UID in it, so a stranger learns nothing by guessing.
func (v *visit) unchanged(key client.ObjectKey, object client.Object) bool {
	if !v.polls() || v.cluster.cache.Get(v.Context(), key, object) != nil {
		return false
	}
	var patches []v1alpha1.Patch
	if p, ok := object.(*v1alpha1.Proposal); ok {
		var err error
		if patches, err = approvals.PatchesOf(v.Context(), v.cluster.cache, p); err != nil {
			return false
		}
	}
	if v.versionOf(object, patches...) != v.Header.Get(seenHeader) {
		return false
	}
	v.w.WriteHeader(http.StatusNoContent)
	return true
}
