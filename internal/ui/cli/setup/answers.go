package setup

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// answers are all that the files are made of. The templates read the exported fields, which hold no secret.
type answers struct {
	URL                       *url.URL
	Cluster, Chart            string
	Image                     struct{ Repository, Tag, Digest string }
	IngressClass, TLSSecret   string
	AgentNamespace, AgentName string

	Provider         provider
	Issuer, ClientID string
	Approvers        []v1alpha1.Subject

	Slack  *slackApp
	GitHub *githubApp

	// secrets are by their names in the chart's credentials.
	secrets map[string]string
}

func (a *answers) sections() []section {
	return slices.Concat(a.clusterSections(), a.signInSections(), a.channelSections())
}

func (a *answers) clusterSections() []section {
	ingress := []*question{
		{
			flag: "ingress-class", usage: "`name` of the Ingress's class (default: the cluster's)",
			prompt: "Ingress class (Enter for the cluster's default)", optional: true, take: objectName(&a.IngressClass),
		},
		{
			flag: "tls-secret", usage: "`name` of the Secret in the namespace countersign with the host's certificate (default: the ingress controller has one)",
			prompt: "TLS Secret (Enter if the ingress controller has one)", optional: true, take: objectName(&a.TLSSecret),
		},
	}
	takeHost := func(value string) error {
		err := a.takeHost(value)
		if flag := anyGiven(ingress...); err == nil && flag != "" && !a.Ingress() {
			return fmt.Errorf("%s is given, which needs a host with HTTPS", flag)
		}
		return err
	}
	return []section{{questions: []*question{
		{
			flag: "chart", usage: "the chart's `folder`, or its oci:// address (default config/chart)",
			fallback: always("config/chart"), take: a.takeChart,
		},
		{
			flag: "agent", usage: "the agent's service account, as `NAMESPACE/NAME` (default countersign-tutorial/agent)",
			fallback: always("countersign-tutorial/agent"), take: a.takeAgent,
		},
		{
			flag: "host", usage: "host `name` at which browsers reach the review page over HTTPS, or http://localhost:PORT to try it without an Ingress",
			prompt: "Host name of the review page", take: takeHost,
		},
		{
			flag: "cluster-name", usage: "`name` of the cluster, as approvers see it",
			prompt: "Name of the cluster, as approvers will see it", take: a.takeCluster,
		},
		{
			flag: "image", usage: "your copy of the image, as `REPOSITORY:TAG` or with a digest",
			prompt: "Image, as REPOSITORY:TAG", take: a.takeImage,
		},
	}}, {skip: func() bool { return !a.Ingress() }, questions: ingress}}
}

// Ingress is false if the pages are reached through a forwarded port.
func (a *answers) Ingress() bool { return a.URL == nil || a.URL.Scheme == "https" }

func (a *answers) takeHost(value string) error {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	address, err := parseURL(strings.ToLower(strings.TrimRight(value, "/")))
	switch {
	case err != nil:
		return err
	case address.Path != "":
		return errors.New("leave out the path, as the review page needs a host name of its own")
	case address.Scheme == "http" && (address.Port() == "" || address.Port() == "80"):
		return errors.New("name a free port to forward, as in http://localhost:8080")
	case address.Scheme == "https" && (net.ParseIP(address.Hostname()) != nil || len(validation.IsDNS1123Subdomain(address.Hostname())) > 0):
		return errors.New("an Ingress needs a DNS name in ASCII, such as countersign.example.com")
	}
	// Browsers leave this port out of an origin, and providers compare redirect URLs as text.
	if address.Scheme == "https" {
		address.Host = strings.TrimSuffix(address.Host, ":443")
	}
	a.URL = address
	return nil
}

// parseURL takes what the server takes. Its errors do not quote the address, which may hold a password.
func parseURL(value string) (*url.URL, error) {
	address, err := url.Parse(value)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" || address.User != nil ||
		strings.ContainsAny(value, "?# ") || strings.HasSuffix(address.Host, ":") {
		return nil, errors.New("give an address such as https://example.com, without credentials or a query")
	}
	if _, err := strconv.ParseUint(address.Port(), 10, 16); address.Port() == "0" || address.Port() != "" && err != nil {
		return nil, errors.New("a port is a number from 1 to 65535")
	}
	if address.Scheme == "http" && address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback() {
		return nil, errors.New("use https, as http is only for localhost")
	}
	return address, nil
}

func (a *answers) takeCluster(value string) error {
	if !standing.IsClusterName(value) {
		return errors.New("use at most 63 letters, digits, '-', '_' or '.', as in a label's value and a Git branch's name")
	}
	a.Cluster = value
	return nil
}

var imageReference = regexp.MustCompile(`^((?:[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]+)?/)?[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$`)

func (a *answers) takeImage(value string) error {
	parts := imageReference.FindStringSubmatch(value)
	if parts == nil || parts[2] == "" && parts[3] == "" {
		return errors.New("give an image with its tag or digest, such as registry.example.com/countersign:0.1.0")
	}
	a.Image.Repository, a.Image.Tag, a.Image.Digest = parts[1], parts[2], parts[3]
	return nil
}

// takeChart makes a folder's path absolute, so that the script runs from anywhere.
func (a *answers) takeChart(value string) (err error) {
	if strings.HasPrefix(value, "oci://") {
		a.Chart = value
		return nil
	}
	if _, err := os.Stat(filepath.Join(value, "Chart.yaml")); err != nil {
		return fmt.Errorf("%s holds no chart: name the folder config/chart of Countersign's source or archive, or an oci:// address", value)
	}
	a.Chart, err = filepath.Abs(value)
	return err
}

func (a *answers) takeAgent(value string) error {
	namespace, name, _ := strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Label(name)) > 0 {
		return errors.New("give NAMESPACE/NAME, each of lower-case letters, digits and '-'")
	}
	if namespace == "countersign" {
		return errors.New("choose another namespace, as countersign is the server's own")
	}
	a.AgentNamespace, a.AgentName = namespace, name
	return nil
}

func always(value string) func() string { return func() string { return value } }

func anyText(into *string) func(string) error {
	return func(value string) error {
		*into = value
		return nil
	}
}

func matching(into *string, pattern, advice string) func(string) error {
	return func(value string) error {
		if !regexp.MustCompile(pattern).MatchString(value) {
			return errors.New(advice)
		}
		*into = value
		return nil
	}
}

func objectName(into *string) func(string) error {
	return func(value string) error {
		if value != "" && len(validation.IsDNS1123Subdomain(value)) > 0 {
			return errors.New("give an object's name, of lower-case letters, digits, '-' and '.'")
		}
		*into = value
		return nil
	}
}

// secret asks for one of the chart's credentials. A prefix tells Slack's tokens apart, which are easily mixed up.
func (a *answers) secret(name, what, prefix string) *question {
	return &question{
		flag: name + "-file", usage: "`file` that holds the " + what,
		prompt: strings.ToUpper(what[:1]) + what[1:] + " (not shown)", secret: true,
		take: func(value string) error {
			if !strings.HasPrefix(value, prefix) {
				return fmt.Errorf("the %s starts with %s", what, prefix)
			}
			if value != "" {
				a.secrets[name] = value
			}
			return nil
		},
	}
}
