package fleet

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/countersign/countersign/internal/fleet"
)

// tokenKubeconfig returns a kubeconfig with the token, and nothing of the administrator's but the address and its authority.
func tokenKubeconfig(admin *rest.Config, server string, token *corev1.Secret) ([]byte, error) {
	trust := &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: admin.CAFile, CAData: admin.CAData}}
	if err := rest.LoadTLSFiles(trust); err != nil {
		return nil, fmt.Errorf("reading the member's certificate authority: %w", err)
	}
	cluster := &clientcmdapi.Cluster{Server: cmp.Or(server, admin.Host), CertificateAuthorityData: trust.CAData}
	if server == "" {
		cluster.TLSServerName = admin.ServerName
	}
	// The administrator may check no certificate, or come through a proxy that the hub does not.
	if own := token.Data[corev1.ServiceAccountRootCAKey]; len(own) > 0 && (admin.Insecure || server != "" && len(trust.CAData) > 0) {
		cluster.CertificateAuthorityData = slices.Concat(own, []byte("\n"), trust.CAData)
	}
	const name = fleet.HubAccount
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: string(token.Data[corev1.ServiceAccountTokenKey])}},
	})
}

// ownKubeconfig returns the current context of a file, with the certificates and keys that it names inside it.
func ownKubeconfig(path, server string) ([]byte, error) {
	file, err := clientcmd.LoadFromFile(path)
	if err == nil {
		err = clientcmdapi.MinifyConfig(file)
	}
	if err == nil {
		err = clientcmdapi.FlattenConfig(file)
	}
	if err != nil {
		return nil, err
	}
	for _, cluster := range file.Clusters {
		cluster.Server = cmp.Or(server, cluster.Server)
	}
	return clientcmd.Write(*file)
}
