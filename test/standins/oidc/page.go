package oidc

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Page is a loaded page.
type Page struct {
	URL    *url.URL
	Status int
	Header http.Header
	Body   string
	Forms  []*Form

	root *html.Node
}

// Form is a form of a page.
type Form struct {
	ID, Method string
	Action     *url.URL
	// Origin is the origin of the form's page.
	Origin string
	// Values are what the form sends untouched, without any button's.
	Values url.Values

	fields []string
}

func parsePage(response *http.Response, body string) (*Page, error) {
	root, err := html.Parse(strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	page := &Page{URL: response.Request.URL, Status: response.StatusCode, Header: response.Header, Body: body, root: root}
	for node := range root.Descendants() {
		if node.Type == html.ElementNode && node.Data == "form" {
			form, err := parseForm(page.URL, node)
			if err != nil {
				return nil, err
			}
			page.Forms = append(page.Forms, form)
		}
	}
	return page, nil
}

func parseForm(base *url.URL, node *html.Node) (*Form, error) {
	action, err := base.Parse(attribute(node, "action"))
	if err != nil {
		return nil, err
	}
	form := &Form{
		ID: attribute(node, "id"), Method: strings.ToUpper(attribute(node, "method")),
		Action: action, Origin: base.Scheme + "://" + base.Host, Values: url.Values{},
	}
	for field := range node.Descendants() {
		name, kind := attribute(field, "name"), attribute(field, "type")
		if name == "" {
			continue
		}
		form.fields = append(form.fields, name)
		checked := slices.ContainsFunc(field.Attr, func(a html.Attribute) bool { return a.Key == "checked" })
		switch {
		case field.Data == "textarea":
			form.Values.Add(name, text(field))
		case field.Data == "input" && kind != "submit" && (checked || kind != "radio" && kind != "checkbox"):
			form.Values.Add(name, attribute(field, "value"))
		}
	}
	return form, nil
}

// Form returns the form with that id, or nil.
func (p *Page) Form(id string) *Form {
	return p.form(func(f *Form) bool { return f.ID == id })
}

// FormWith returns the first form that has a field or button of that name, or nil.
func (p *Page) FormWith(field string) *Form {
	return p.form(func(f *Form) bool { return slices.Contains(f.fields, field) })
}

func (p *Page) form(matches func(*Form) bool) *Form {
	if i := slices.IndexFunc(p.Forms, matches); i >= 0 {
		return p.Forms[i]
	}
	return nil
}

// Text returns the page's words, separated by single spaces.
func (p *Page) Text() string { return strings.Join(strings.Fields(text(p.root)), " ") }

// Message returns the words of the element whose id is message, where the product answers a person.
func (p *Page) Message() string {
	for node := range p.root.Descendants() {
		if attribute(node, "id") == "message" {
			return strings.Join(strings.Fields(text(node)), " ")
		}
	}
	return ""
}

func text(node *html.Node) string {
	var parts []string
	for child := range node.Descendants() {
		if child.Type == html.TextNode && child.Parent.Data != "style" && child.Parent.Data != "script" {
			parts = append(parts, child.Data)
		}
	}
	return strings.Join(parts, " ")
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
