package sandbox

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const agentRole = "sandbox-agent"

// workloadGroups hold the namespaced kinds that the agent may read, Secrets apart.
var workloadGroups = []string{"", "apps", "batch", "autoscaling", "policy", "networking.k8s.io"}

func (in *Installation) addUsers(ctx context.Context) error {
	in.Kubeconfig, in.AgentKubeconfig = in.Path("admin.kubeconfig"), in.Path("agent.kubeconfig")
	admin, err := in.Cluster.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, nil)
	if err != nil {
		return err
	}
	kubeconfig, err := admin.KubeConfig()
	if err != nil {
		return err
	}
	role, err := in.readerRole()
	if err != nil {
		return err
	}
	agent := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: AgentNamespace, Name: AgentName}}
	err = in.create(ctx, role,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: AgentNamespace, Name: AgentName}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: role.ObjectMeta, Subjects: agent, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: agentRole}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox-proposer"}, Subjects: agent, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "countersign-proposer"},
		})
	if err != nil {
		return err
	}
	in.keepRunning(ctx, in.followCRDs)
	return errors.Join(
		os.WriteFile(in.Kubeconfig, kubeconfig, 0o600),
		in.writeKubeconfig(ctx, in.AgentKubeconfig, AgentNamespace, AgentName),
		in.writeKubeconfig(ctx, in.Path(serverKubeconfig), Namespace, "countersign"))
}

func readRule(group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"get", "list", "watch"}}
}

// readerRole names each kind, since RBAC cannot say "everything but Secrets".
func (in *Installation) readerRole() (*rbacv1.ClusterRole, error) {
	api, err := discovery.NewDiscoveryClientForConfig(in.Cluster.Config)
	if err != nil {
		return nil, err
	}
	lists, err := api.ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: agentRole}}
	for _, list := range lists {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for _, resource := range list.APIResources {
			if resource.Name != "secrets" && !strings.Contains(resource.Name, "/") && (!resource.Namespaced || slices.Contains(workloadGroups, group)) {
				role.Rules = append(role.Rules, readRule(group, resource.Name))
			}
		}
	}
	return role, nil
}

// followCRDs lets the agent read each custom kind as it is installed. It is run again whenever it returns.
func (in *Installation) followCRDs(ctx context.Context) {
	admin := in.Cluster.Client
	// With no version, a watch waits for the newest, which an old etcd tells only when some CRD changes.
	crds, err := admin.Watch(ctx, &apiextensionsv1.CustomResourceDefinitionList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if err != nil {
		return
	}
	defer crds.Stop()
	for event := range crds.ResultChan() {
		crd, ok := event.Object.(*apiextensionsv1.CustomResourceDefinition)
		role := &rbacv1.ClusterRole{}
		if !ok || admin.Get(ctx, client.ObjectKey{Name: agentRole}, role) != nil {
			return
		}
		if slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return rule.APIGroups[0] == crd.Spec.Group && rule.Resources[0] == "*"
		}) {
			continue
		}
		if role.Rules = append(role.Rules, readRule(crd.Spec.Group, "*")); admin.Update(ctx, role) != nil {
			return
		}
	}
}

// writeKubeconfig gives a service account a real token.
func (in *Installation) writeKubeconfig(ctx context.Context, path, namespace, name string) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 60 * 60))}}
	if err := in.Cluster.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{in.Name: {Server: in.Cluster.Config.Host, CertificateAuthorityData: in.Cluster.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: request.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{in.Name: {Cluster: in.Name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: in.Name,
	}, path)
}
