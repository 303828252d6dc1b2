package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

const (
	pageSize       = "500"
	mostUnanswered = 2
	mostRestarts   = 3
	// metadataOnly keeps the content of what is only counted, such as Secrets, on the server.
	metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// Client reads a live cluster. It sends nothing but GET requests.
type Client struct {
	rest *rest.RESTClient
	host string

	timeout    time.Duration
	unanswered int // requests in a row that timed out
}

// NewClient prepares a client without contacting the cluster.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.ContentConfig = rest.ContentConfig{NegotiatedSerializer: scheme.Codecs.WithoutConversion()}
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	config.UserAgent = "kubecarry-doctor"
	// Requests go one at a time, which is limit enough.
	config.QPS, config.RateLimiter = -1, nil
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{rest: client, host: config.Host, timeout: config.Timeout}, err
}

// Read looks at the whole cluster. With a namespace, the resources that matter only within it are read only there.
// A list that fails is no error: see Snapshot.Missing.
func (c *Client) Read(ctx context.Context, namespace string) (*Snapshot, error) {
	s := newLiveSnapshot()
	var info version.Info
	if err := c.getJSON(ctx, "/version", &info); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot read the cluster at %s: %w\nCheck --kubeconfig and --context, or read a dump with --from",
			c.host, err)
	}
	s.Version = info.GitVersion
	for _, r := range slices.Concat(Resources, Optional) {
		if r == Quotas || r == Services || r == Events || r == CronJobs {
			c.read(ctx, s, r, namespace)
		} else {
			c.read(ctx, s, r, "")
		}
		// A tenant may list these only in their own namespace.
		if s.unread[r] != nil && namespace != "" && (r == Claims || r == DeviceClaims || WorkloadKinds[r] != "" && s.unread[Pods] != nil) {
			c.read(ctx, s, r, namespace)
		}
	}
	if err := s.unread[Pods]; err != nil && namespace != "" {
		s.PodsElsewhere = err
		c.read(ctx, s, Pods, namespace)
	}
	for _, r := range s.countedByQuotas() {
		if !r.decoded() {
			c.read(ctx, s, r, namespace)
		}
	}
	s.AutoscalerStatus = c.findAutoscalerStatus(ctx)
	s.MetricsError = c.readMetrics(ctx, s)
	s.buildIndexes()
	return s, ctx.Err()
}

// ReadAgain looks at one namespace's quotas, what they count, and its Services.
func (c *Client) ReadAgain(ctx context.Context, namespace string) (*Snapshot, error) {
	s := newLiveSnapshot()
	c.read(ctx, s, Quotas, namespace)
	for _, r := range s.countedByQuotas() {
		if r == DeviceClasses {
			c.read(ctx, s, r, "")
		} else if r != Quotas {
			c.read(ctx, s, r, namespace)
		}
	}
	s.buildIndexes()
	return s, ctx.Err()
}

func newLiveSnapshot() *Snapshot {
	s := newSnapshot()
	s.Live, s.Time = true, time.Now()
	return s
}

// Counted returns the resource whose objects a quota's entry counts, as in "count/jobs.batch" or "secrets".
func Counted(name corev1.ResourceName) (Resource, bool) {
	switch name {
	case corev1.ResourceConfigMaps, corev1.ResourceSecrets, corev1.ResourceQuotas, corev1.ResourceServices,
		corev1.ResourceReplicationControllers, corev1.ResourcePersistentVolumeClaims:
		return Resource(name), true
	}
	r, ok := strings.CutPrefix(string(name), "count/")
	return Resource(r), ok
}

// countedByQuotas returns the resources that any quota may charge for, and those that the snapshot's quotas name.
func (s *Snapshot) countedByQuotas() []Resource {
	counted := []Resource{Pods, Services, Claims}
	for _, quota := range sorted[corev1.ResourceQuota](s.objects[Quotas]) {
		for name := range quota.Spec.Hard {
			if r, ok := Counted(name); ok {
				counted = append(counted, r)
			}
			if strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass) || strings.HasPrefix(string(name), "requests.") && strings.Contains(string(name), "/") {
				counted = append(counted, DeviceClaims, DeviceClasses)
			}
		}
	}
	slices.Sort(counted)
	return slices.Compact(counted)
}

// read lists a resource into the snapshot, or notes why it could not. Half a list is worse than none.
func (c *Client) read(ctx context.Context, s *Snapshot, r Resource, namespace string) {
	delete(s.unread, r)
	s.markRead(r)
	err := c.list(ctx, s, r, namespace)
	// A cluster has none of what it does not serve.
	if err == nil || apierrors.IsNotFound(err) && slices.Contains(Optional, r) {
		return
	}
	delete(s.objects, r)
	s.unread[r] = fmt.Errorf("cannot list %s: %w", r, err)
	if apierrors.IsForbidden(err) && r.decoded() {
		s.unread[r] = fmt.Errorf("%w (examples/doctor-clusterrole.yaml grants it)", s.unread[r])
	}
}

func (c *Client) list(ctx context.Context, s *Snapshot, r Resource, namespace string) error {
	plural, _, _ := strings.Cut(string(r), ".")
	if namespace != "" {
		plural = path.Join("namespaces", namespace, plural)
	}
	selectors := []string{""}
	if r == Events {
		selectors = []string{"involvedObject.kind=Service", "reason=FailedCreate", "reason=" + TermNotEnforced}
	}
	prefixes, err := c.prefixes(ctx, r)
	for _, prefix := range prefixes {
		for _, selector := range selectors {
			if err = c.listPages(ctx, s, r, path.Join(prefix, plural), selector); err != nil {
				break
			}
		}
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return err
}

// prefixes returns the paths under which a resource may be served, the preferred first.
func (c *Client) prefixes(ctx context.Context, r Resource) ([]string, error) {
	_, group, _ := strings.Cut(string(r), ".")
	if group == "" {
		return []string{"/api/v1"}, nil
	}
	if slices.Contains(Resources, r) || r == CronJobs {
		return []string{path.Join("/apis", group, "v1")}, nil
	}
	var served metav1.APIGroup
	err := c.getJSON(ctx, path.Join("/apis", group), &served)
	if err != nil {
		return nil, err
	}
	var prefixes []string
	for _, v := range append([]metav1.GroupVersionForDiscovery{served.PreferredVersion}, served.Versions...) {
		prefixes = append(prefixes, path.Join("/apis", v.GroupVersion))
	}
	return prefixes, nil
}

// listPages survives a list that takes so long that the server forgets where it was, which it answers with 410 Gone.
// The server offers to go on in the newer data. If it does not, the list starts again.
func (c *Client) listPages(ctx context.Context, s *Snapshot, r Resource, path, fieldSelector string) error {
	objects, seen, restarts := map[Key]any{}, map[string]bool{}, 0
	for next := ""; ; {
		page, err := c.getPage(ctx, r, path, fieldSelector, next)
		if gone, ok := errors.AsType[*apierrors.StatusError](err); ok && gone.ErrStatus.Code == http.StatusGone && next != "" {
			if page.Metadata.Continue, err = gone.ErrStatus.Continue, nil; page.Metadata.Continue == "" {
				if restarts++; restarts > mostRestarts {
					return fmt.Errorf("the list expired %d times before its last page: %w", restarts, gone)
				}
				objects, seen, next = map[Key]any{}, map[string]bool{}, ""
				continue
			}
		}
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			key, object, err := s.decodeNamed(r, item)
			if err != nil {
				return err
			}
			objects[key] = object
		}
		if next = page.Metadata.Continue; next == "" {
			maps.Copy(s.objects[r], objects)
			return nil
		}
		if seen[next] {
			return errors.New("the server sends the same page again and again")
		}
		seen[next] = true
	}
}

type page struct {
	Metadata struct{ Continue string }
	Items    []json.RawMessage
}

func (c *Client) getPage(ctx context.Context, r Resource, path, fieldSelector, next string) (p page, err error) {
	request := c.rest.Get().AbsPath(path).Param("limit", pageSize)
	if fieldSelector != "" {
		request.Param("fieldSelector", fieldSelector)
	}
	if next != "" {
		request.Param("continue", next)
	}
	if !r.decoded() {
		request.SetHeader("Accept", metadataOnly+",application/json")
	}
	body, err := c.send(ctx, request)
	if err == nil {
		err = json.Unmarshal(body, &p)
	}
	return p, err
}

// findAutoscalerStatus looks for the trace of an autoscaler that runs outside the cluster, as on managed ones.
func (c *Client) findAutoscalerStatus(ctx context.Context) bool {
	p, _ := c.getPage(ctx, ConfigMaps, "/api/v1/namespaces/kube-system/configmaps", "metadata.name="+autoscalerStatus, "")
	return slices.ContainsFunc(p.Items, func(item json.RawMessage) bool {
		key, _ := decodeKey(item)
		return key.Name == autoscalerStatus
	})
}

func (c *Client) getJSON(ctx context.Context, path string, into any) error {
	body, err := c.send(ctx, c.rest.Get().AbsPath(path))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// send returns the server's own words for a refusal, which Request.DoRaw does not.
// One slow list says little, but a server that has gone silent is not waited for once for each resource.
func (c *Client) send(ctx context.Context, request *rest.Request) ([]byte, error) {
	if c.unanswered >= mostUnanswered {
		return nil, fmt.Errorf("the server has stopped answering: %d requests in a row took over %s", c.unanswered, c.timeout)
	}
	began := time.Now()
	result := request.Do(ctx)
	if c.unanswered++; result.Error() == nil || time.Since(began) < c.timeout {
		c.unanswered = 0
	}
	body, _ := result.Raw()
	return body, result.Error()
}
