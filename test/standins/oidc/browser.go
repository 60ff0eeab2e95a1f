package oidc

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"
)

// maxSignInPages ends a loop of sign-in pages.
const maxSignInPages = 8

// Browser keeps cookies, follows redirects and submits forms. It runs no scripts.
type Browser struct {
	Client *http.Client
	// Password, if set, gets the user past another provider's page that asks for a password.
	Password func(ctx context.Context, b *Browser, page *Page, user string) (*Page, error)
}

// NewBrowser returns a browser with no cookies.
func NewBrowser() *Browser {
	jar, _ := cookiejar.New(nil) // It never fails.
	return &Browser{Client: &http.Client{Jar: jar, Timeout: 2 * time.Minute}}
}

// Follow opens an invite URL, signs in everywhere as the user, confirms, and returns the last page's message.
// A refusal on the way is a message too; the error is for pages that do not load or have none.
func (b *Browser) Follow(ctx context.Context, inviteURL, user string) (string, error) {
	page, err := b.SignIn(ctx, inviteURL, user)
	if err != nil {
		return "", err
	}
	if form := page.Form("confirm"); form != nil {
		if page, err = b.Submit(ctx, form, nil); err != nil {
			return "", err
		}
	}
	if page.Message() == "" {
		return "", fmt.Errorf("%s answered %d with no message: %.300s", page.URL.Path, page.Status, page.Text())
	}
	return page.Message(), nil
}

// SignIn opens a URL and answers each sign-in page (a form with a field named user) as the user.
// It also submits a form_post answer, as its script would. It returns the first page that is neither.
func (b *Browser) SignIn(ctx context.Context, address, user string) (*Page, error) {
	page, err := b.Get(ctx, address)
	for range maxSignInPages {
		if err != nil {
			return nil, err
		}
		if form := page.FormWith("user"); form != nil {
			page, err = b.Submit(ctx, form, url.Values{"user": {user}})
		} else if b.Password != nil && page.FormWith("password") != nil {
			page, err = b.Password(ctx, b, page, user)
		} else if form := page.FormWith("code"); form != nil {
			page, err = b.Submit(ctx, form, nil)
		} else {
			return page, nil
		}
	}
	return nil, fmt.Errorf("still signing in as %s after %d pages", user, maxSignInPages)
}

// Get opens a URL.
func (b *Browser) Get(ctx context.Context, address string) (*Page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	return b.Do(request)
}

// Submit sends a form with its own values, and the given ones in their place.
func (b *Browser) Submit(ctx context.Context, form *Form, values url.Values) (*Page, error) {
	all := maps.Clone(form.Values)
	maps.Copy(all, values)
	if form.Method != http.MethodPost {
		address := *form.Action
		address.RawQuery = all.Encode()
		return b.Get(ctx, address.String())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, form.Action.String(), strings.NewReader(all.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Origin", form.Origin)
	return b.Do(request)
}

// Do sends a request and reads the page where its redirects end.
func (b *Browser) Do(request *http.Request) (*Page, error) {
	response, err := b.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return parsePage(response, string(body))
}
