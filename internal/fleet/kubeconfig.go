package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Config returns how to reach the member. A kubeconfig could have its reader run a program, or send one of its own
// files to the server, so it may name no file, and no program but the plugins given.
func (e Enrolment) Config(plugins []string) (*rest.Config, error) {
	file, err := clientcmd.Load(e.Kubeconfig)
	if err != nil {
		// The parser's own words may quote a token.
		return nil, errors.New("its kubeconfig cannot be parsed")
	}
	if err := clientcmdapi.MinifyConfig(file); err != nil {
		return nil, fmt.Errorf("its kubeconfig: %w", err)
	}
	for _, cluster := range file.Clusters {
		if !strings.HasPrefix(cluster.Server, "https://") || cluster.InsecureSkipTLSVerify {
			return nil, errors.New("its kubeconfig must name an https server, and check its certificate")
		} else if cluster.CertificateAuthority != "" {
			return nil, errNamesFile
		}
	}
	for _, user := range file.AuthInfos {
		switch {
		case user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "":
			return nil, errNamesFile
		case user.AuthProvider != nil:
			return nil, errors.New("its kubeconfig names an auth-provider: use a token, or an exec plugin")
		case user.Exec != nil && !slices.Contains(plugins, user.Exec.Command):
			return nil, fmt.Errorf("its kubeconfig runs the plugin %q, which --fleet-exec-plugin does not allow", user.Exec.Command)
		case user.Exec != nil:
			user.Exec.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("its kubeconfig: %w", err)
	}
	// A member's warnings are its own text, and its fairness queues do the limiting.
	config.QPS, config.UserAgent, config.WarningHandler = -1, HubAccount, rest.NoWarnings{}
	return config, nil
}

var errNamesFile = errors.New("its kubeconfig names a file: put the certificate, key or token into it, as kubectl config view --flatten does")
