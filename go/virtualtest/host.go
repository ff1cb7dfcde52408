package virtualtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// ErrUnsupported means that the server is not Roadstead, is too old, or is itself a virtual cluster.
var ErrUnsupported = errors.New("the server has no virtual clusters")

const (
	apiVersion = "roadstead.dev/v1"
	resource   = "virtualclusters"

	// requestTimeout keeps a host that hangs from hanging a test's cleanup.
	requestTimeout = time.Minute
)

// virtualCluster has those fields of a VirtualCluster that this package uses.
type virtualCluster struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec `json:"spec"`
}

type spec struct {
	From struct {
		VirtualCluster string `json:"virtualCluster"`
	} `json:"from,omitzero"`
	Ephemeral       bool   `json:"ephemeral"`
	EmulatedVersion string `json:"emulatedVersion,omitzero"`
	SimulatedNodes  int    `json:"simulatedNodes,omitzero"`
	Controllers     string `json:"controllers,omitzero"`
	TTLSeconds      int64  `json:"ttlSecondsAfterLastUse"`
}

// host reaches the virtual clusters of one namespace.
type host struct {
	config    *rest.Config
	url       *url.URL
	client    *rest.RESTClient
	namespace string
}

// connect returns a host once it has seen that the server has virtual clusters.
func connect(ctx context.Context, config *rest.Config, namespace string) (*host, error) {
	if config == nil {
		return nil, errors.New("the host's config is nil")
	}
	h := &host{config: rest.CopyConfig(config), namespace: namespace}
	// To client-go, a QPS of zero means five requests a second.
	h.config.QPS, h.config.RateLimiter = -1, nil

	var err error
	if h.url, _, err = rest.DefaultServerUrlFor(h.config); err != nil {
		return nil, err
	}
	own := dynamic.ConfigFor(h.config)
	own.ContentType, own.AcceptContentTypes, own.Timeout = "application/json", "application/json", requestTimeout
	if h.client, err = rest.UnversionedRESTClientFor(own); err != nil {
		return nil, err
	}

	// A failed create would not tell a server without the kind from a missing namespace or a missing right.
	served, err := send[metav1.APIResourceList](ctx, h.client.Get().AbsPath("apis", apiVersion))
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot ask %s what it serves: %w", h.url, err)
	}
	for _, it := range served.APIResources {
		if it.Name == resource {
			return h, nil
		}
	}
	const advice = "use the config of a host that `roadstead serve` runs, or envtest after `roadstead envtest DIR`"
	return nil, fmt.Errorf("%w: %s does not serve %s in %s; %s", ErrUnsupported, h.url, resource, apiVersion, advice)
}

// inside returns a new config for a virtual cluster.
func (h *host) inside(name string) *rest.Config {
	config := rest.CopyConfig(h.config)
	config.Host = h.url.JoinPath("virtual", h.namespace, name).String()
	return config
}

func (h *host) request(method string) *rest.Request {
	return h.client.Verb(method).AbsPath("apis", apiVersion).Namespace(h.namespace).Resource(resource)
}

func (h *host) create(ctx context.Context, prefix string, wanted spec) (virtualCluster, error) {
	body, err := json.Marshal(virtualCluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "VirtualCluster"},
		ObjectMeta: metav1.ObjectMeta{GenerateName: prefix},
		Spec:       wanted,
	})
	if err != nil {
		return virtualCluster{}, err
	}
	return send[virtualCluster](ctx, h.request("POST").SetHeader("Content-Type", "application/json").Body(body))
}

func (h *host) get(ctx context.Context, name string) (virtualCluster, error) {
	return send[virtualCluster](ctx, h.request("GET").Name(name))
}

// delete succeeds if the cluster is already gone.
func (h *host) delete(ctx context.Context, name string) error {
	if err := h.request("DELETE").Name(name).Do(ctx).Error(); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// use restarts a cluster's time to live, with a request that changes nothing in it.
func (h *host) use(ctx context.Context, name string) error {
	return h.client.Get().AbsPath("virtual", h.namespace, name, "version").Do(ctx).Error()
}

func send[T any](ctx context.Context, request *rest.Request) (answer T, err error) {
	result := request.Do(ctx)
	// Unlike Raw, Error has the server's own message.
	if err := result.Error(); err != nil {
		return answer, err
	}
	body, _ := result.Raw()
	err = json.Unmarshal(body, &answer)
	return answer, err
}

var word = regexp.MustCompile("[a-z0-9]+")

// namePrefix names a fork after its test, so that it can be recognized in kubectl and in the host's audit log.
func namePrefix(test string) string {
	// A name has at most 63 characters, of which the server adds five.
	const longest = 57
	name := strings.Join(word.FindAllString(strings.ToLower(test), -1), "-")
	if name == "" {
		return "fork-"
	}
	return strings.TrimRight(name[:min(len(name), longest)], "-") + "-"
}
