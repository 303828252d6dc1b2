package controlplane

import (
	"context"
	"fmt"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	adminUser  = "admin"
	adminGroup = "system:masters"
)

type admin struct {
	config *rest.Config
	client kubernetes.Interface
}

func (p *Plane) newAdmin(url string) (admin, error) {
	config, err := p.restConfig(url, adminUser, adminGroup)
	if err != nil {
		return admin{}, err
	}
	client, err := kubernetes.NewForConfig(config)
	return admin{config, client}, err
}

// Client is the administrator's client of the first API server.
func (p *Plane) Client() kubernetes.Interface { return p.admins[0].client }

// Clients are the administrator's clients, one for each API server. Like all the plane's clients they have no rate
// limit and do not retry a refusal. Priority and fairness exempts them.
func (p *Plane) Clients() []kubernetes.Interface {
	var clients []kubernetes.Interface
	for _, admin := range p.admins {
		clients = append(clients, admin.client)
	}
	return clients
}

// RESTConfig is the configuration behind Client, for other kinds of client.
func (p *Plane) RESTConfig() *rest.Config { return rest.CopyConfig(p.admins[0].config) }

// RESTConfigs are the configurations behind Clients.
func (p *Plane) RESTConfigs() (configs []*rest.Config) {
	for _, admin := range p.admins {
		configs = append(configs, rest.CopyConfig(admin.config))
	}
	return configs
}

// Tenant makes a user who may do anything in one namespace, and returns their clients, one for each API server.
// Their requests go through priority and fairness. Call it once for a namespace.
func (p *Plane) Tenant(ctx context.Context, namespace string) ([]kubernetes.Interface, error) {
	configs, err := p.TenantConfigs(ctx, namespace)
	if err != nil {
		return nil, err
	}
	clients := make([]kubernetes.Interface, len(configs))
	for i, config := range configs {
		config.WrapTransport = withoutRetries
		if clients[i], err = kubernetes.NewForConfig(config); err != nil {
			return nil, err
		}
	}
	return clients, nil
}

// TenantConfigs is Tenant for clients that repeat a request when the server asks them to, as client-go does by default.
func (p *Plane) TenantConfigs(ctx context.Context, namespace string) ([]*rest.Config, error) {
	user := "tenant-" + namespace
	_, err := p.Client().RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "tenant"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	var configs []*rest.Config
	for _, server := range p.APIServers {
		config, err := p.restConfig(server.url, user)
		if err != nil {
			return nil, err
		}
		config.WrapTransport = nil
		client, err := kubernetes.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		if err := awaitAccess(ctx, client, namespace); err != nil {
			return nil, fmt.Errorf("%s does not admit %s: %w", server.Name, user, err)
		}
		configs = append(configs, config)
	}
	return configs, nil
}

func awaitAccess(ctx context.Context, client kubernetes.Interface, namespace string) error {
	question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "pods"},
	}}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	})
}

// Kubeconfig writes a kubeconfig for the first API server and returns its path.
func (p *Plane) Kubeconfig(user string, groups ...string) (string, error) {
	cert, key, err := p.ca.issueClient(user, groups)
	if err != nil {
		return "", err
	}
	const name = "plane"
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.APIServers[0].url, CertificateAuthorityData: p.ca.certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: cert, ClientKeyData: key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return "", err
	}
	return p.WriteFile("kubeconfig", data)
}

// probeClient reads the health and the metrics of the plane's servers.
func (p *Plane) probeClient() (*http.Client, error) {
	config, err := p.restConfig("", adminUser, adminGroup)
	if err != nil {
		return nil, err
	}
	return rest.HTTPClientFor(config)
}

func (p *Plane) restConfig(url, user string, groups ...string) (*rest.Config, error) {
	cert, key, err := p.ca.issueClient(user, groups)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            url,
		TLSClientConfig: rest.TLSClientConfig{CAData: p.ca.certPEM, CertData: cert, KeyData: key},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
		WrapTransport:   withoutRetries,
	}, nil
}

func withoutRetries(next http.RoundTripper) http.RoundTripper { return noRetries{next} }

// noRetries drops the header that makes client-go repeat a refused request, which would hide the refusal.
type noRetries struct{ next http.RoundTripper }

func (n noRetries) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := n.next.RoundTrip(request)
	if err == nil {
		response.Header.Del("Retry-After")
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (n noRetries) WrappedRoundTripper() http.RoundTripper { return n.next }
