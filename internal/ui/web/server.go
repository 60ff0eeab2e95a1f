package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet/hub"
	"github.com/countersign/countersign/internal/kindname"
	"github.com/countersign/countersign/internal/links"
)

const (
	// maxBody has room for the longest reason with every character escaped.
	maxBody = 64 << 10

	contentSecurityPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	callbackPath = "/auth/callback"
	confirmPath  = links.InvitePath + "/confirm"
)

// CallbackURL is where the OIDC provider returns browsers, for pages at an address without a trailing slash.
func CallbackURL(address string) string { return address + callbackPath }

// proofPaths are where each channel's own sign-in returns.
var proofPaths = map[v1alpha1.Channel]string{
	v1alpha1.ChannelSlack:  "/auth/slack/callback",
	v1alpha1.ChannelGitHub: "/auth/github/callback",
}

// Provider signs people in. The verifier is for PKCE.
type Provider interface {
	AuthURL(ctx context.Context, state, nonce, verifier, redirectURL string) (string, error)
	Exchange(ctx context.Context, code, nonce, verifier, redirectURL string) (links.Login, error)
}

// Server holds what the pages need. It keeps no state of its own, so any replica can answer any request.
type Server struct {
	// URL is the scheme and host at which browsers reach the pages.
	URL *url.URL
	// Gate authorises. A page that offers a decision is read through its uncached client.
	Gate *approvals.Gate
	// Cache serves the lists.
	Cache    client.Reader
	Links    *links.Store
	Invites  *links.Invites
	Provider Provider
	// Provers has an entry for each channel that is set up.
	Provers map[v1alpha1.Channel]links.Prover
	// Kinds, if set, lets a search use the short names of custom resources.
	Kinds kindname.Discover
	// Backlog, if set, gives the warning that the audit log is filling up, and whether Proposals are refused for it.
	Backlog func() (warning string, refused bool)
	// Fleet is nil unless this is a hub. Its pages then span the members, and show Version beside theirs.
	Fleet   *hub.Hub
	Version string
}

// Handler returns the pages.
func (s *Server) Handler() (http.Handler, error) {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.viewing(s.list("Inbox", inbox)))
	mux.Handle("GET /proposals", s.viewing(s.list("Proposals", allProposals)))
	mux.Handle("GET /patches", s.viewing(s.list("Patches", allPatches)))
	proposal, patch := s.viewing(s.inCluster(s.showProposal)), s.viewing(s.inCluster(s.showPatch))
	prefixes := []string{""}
	if s.Fleet != nil {
		member := clustersPath + "/{cluster}"
		prefixes = append(prefixes, member)
		mux.Handle("GET "+clustersPath, s.viewing(s.showClusters))
		mux.Handle("GET "+member, s.handle(toList))
		mux.Handle("GET "+member+"/{list...}", s.handle(toList))
	}
	for _, prefix := range prefixes {
		path := prefix + "/proposals/{namespace}/{name}"
		mux.Handle("GET "+path, proposal)
		mux.Handle("POST "+path, orEcho(s.handle(s.decideProposal), proposal))
		for _, path := range []string{prefix + "/patches/{name}", prefix + "/patches/{namespace}/{name}"} {
			mux.Handle("GET "+path, patch)
			mux.Handle("POST "+path, orEcho(s.handle(s.decidePatch), patch))
		}
	}
	mux.Handle("GET /history", s.viewing(s.changes))
	// Links can be seen and removed while the provider is down.
	mux.Handle("GET /account", s.signedIn(s.Links.LastKnown, s.account))
	mux.Handle("POST /account", orEcho(s.handle(s.unlink), s.signedIn(s.Links.LastKnown, s.account)))
	mux.Handle("POST /auth/sign-out", s.handle(s.signOut))
	mux.Handle("GET "+callbackPath, s.handle(s.callback))
	mux.Handle("GET "+links.InvitePath, s.handle(s.openInvite))
	mux.Handle("GET "+confirmPath, s.handle(s.showConfirmation))
	mux.Handle("POST "+confirmPath, s.handle(s.confirm))
	mux.Handle(answerPath, s.handle(s.showAnswer))
	mux.Handle("GET /static/{file}", http.FileServerFS(static))
	mux.Handle("/", s.handle(func(*visit) error { return fault(http.StatusNotFound, "There is no such page.") }))

	protection := http.NewCrossOriginProtection()
	// A proxy may rewrite the Host header, which a browser too old for Sec-Fetch-Site is compared with.
	if err := protection.AddTrustedOrigin(s.address("")); err != nil {
		return nil, err
	}
	protection.SetDenyHandler(s.handle(func(v *visit) error {
		v.PostForm = nil // Another site's words are not what this person wrote.
		return fault(http.StatusForbidden, "This request came from another site, so nothing was done.")
	}))
	for channel, path := range proofPaths {
		mux.Handle("GET "+path, s.handle(func(v *visit) error { return s.proved(v, channel) }))
		mux.Handle("POST "+path, s.handle(formPost))
		protection.AddInsecureBypassPattern("POST " + path)
	}
	return http.MaxBytesHandler(withHeaders(protection.Handler(mux)), maxBody), nil
}

func (s *Server) address(path string) string { return s.URL.Scheme + "://" + s.URL.Host + path }

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// visit is one request, with what is known so far about who sent it.
type visit struct {
	*http.Request
	w       http.ResponseWriter
	session links.Session
	// who is nil until the session has been checked.
	who *v1alpha1.Identity
	// notice is the answer to what the person has just done, if anything.
	notice *notice
	// answer has the rest of that, or what is known so far of the one to give.
	answer answer
	// live is set by a page that follows the cluster.
	live *live
	// cluster is set by a page about one Proposal or patch.
	cluster cluster
	// warnings name the members that a page of several clusters does not show as they are.
	warnings []string
}

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.Request, address, http.StatusSeeOther)
	return nil
}

// handle reads the form, and answers a handler's error with a page that says what happened.
func (s *Server) handle(handler func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		err := r.ParseForm()
		// What cannot be read is refused where it stands, with no redirect: sending it again does nothing either.
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			s.explain(v, fault(http.StatusRequestEntityTooLarge, "The form is larger than %d KiB, so nothing was done.", maxBody>>10))
		} else if err != nil {
			s.explain(v, fault(http.StatusBadRequest, "The request is malformed, so nothing was done."))
		} else if err := handler(v); err != nil {
			s.fail(v, err)
		}
	})
}

// check is one of the store's ways to name a session's person. They differ in how fresh the groups are.
type check func(context.Context, links.Session) (v1alpha1.Identity, error)

func (s *Server) viewing(handler func(*visit) error) http.Handler {
	return s.signedIn(s.Links.Viewer, handler)
}

// signedIn sends a browser without a session through sign-in, and back to the page.
func (s *Server) signedIn(check check, handler func(*visit) error) http.Handler {
	return s.handle(func(v *visit) error {
		err := s.identify(v, check)
		if errors.Is(err, links.ErrNotLinked) && !v.polls() && v.Method != http.MethodPost {
			return s.startSignIn(v, flow{Next: v.URL.RequestURI()})
		}
		if !v.polls() {
			s.takeAnswer(v)
		}
		if err != nil {
			return err
		}
		return handler(v)
	})
}

// identify sets the visit's session and identity.
func (s *Server) identify(v *visit, check check) error {
	session, err := s.sessionOf(v)
	if err != nil {
		return err
	}
	who, err := check(v.Context(), session)
	if err != nil {
		return err
	}
	v.session, v.who = session, &who
	return nil
}
