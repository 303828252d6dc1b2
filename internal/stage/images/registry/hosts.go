package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/kubecarry/kubecarry/internal/textfile"
)

// Host is a place from which containerd would pull a repository: a mirror, or the registry itself.
type Host struct {
	Repository name.Repository // as this host calls it
	Origin     name.Repository // as a manifest calls it

	pathPrefix string // before /v2
	dir        string // for the relative paths in settings
	settings   hostSettings
}

// IsMirror reports whether the host is another than the one that a manifest names.
func (h Host) IsMirror() bool { return h.Repository.RegistryStr() != h.Origin.RegistryStr() }

// hostSettings are those of containerd's hosts.toml. Each that is of type any may be one string or a list.
type hostSettings struct {
	Capabilities []string       `toml:"capabilities"`
	CA           any            `toml:"ca"`
	Client       any            `toml:"client"`
	SkipVerify   bool           `toml:"skip_verify"`
	Header       map[string]any `toml:"header"`
	OverridePath bool           `toml:"override_path"`
}

// Hosts lists, in containerd's order, the hosts that may resolve a tag of the repository. dir is containerd's
// config_path. If it is "", or says nothing of the registry, there is only the registry itself.
func Hosts(dir string, repository name.Repository) ([]Host, error) {
	itself := Host{Repository: repository, Origin: repository}
	if dir == "" {
		return []Host{itself}, nil
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("cannot read containerd's settings for registries: %w\nGive the config_path of its config.toml, such as /etc/containerd/certs.d.", err)
	}
	registry := namespace(repository)
	names := []string{registry, "_default"}
	if i := strings.LastIndex(registry, ":"); i > 0 {
		names = slices.Insert(names, 0, registry[:i]+"_"+registry[i+1:]+"_")
	}
	for _, folder := range names {
		itself.dir = filepath.Join(dir, folder)
		if _, err := os.Stat(itself.dir); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		file := filepath.Join(itself.dir, "hosts.toml")
		text, err := textfile.ReadFile(file, 1)
		if errors.Is(err, fs.ErrNotExist) {
			itself.settings = certificatesIn(itself.dir)
			break
		}
		var hosts []Host
		if err == nil {
			hosts, err = parseHosts(text, itself)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use %s: %w\nCorrect it, or leave out --hosts-dir.", file, err)
		}
		return hosts, nil
	}
	return []Host{itself}, nil
}

// namespace is what containerd calls the repository's registry.
func namespace(repository name.Repository) string {
	if repository.RegistryStr() == name.DefaultRegistry {
		return "docker.io"
	}
	return repository.RegistryStr()
}

// certificatesIn reads a folder in Docker's manner: CAs in *.crt, and a client's pair in NAME.cert and NAME.key.
func certificatesIn(dir string) hostSettings {
	var authorities, clients []any
	entries, _ := os.ReadDir(dir) // if it cannot be read, the certificate will not be trusted
	for _, entry := range entries {
		if base, is := strings.CutSuffix(entry.Name(), ".cert"); is {
			clients = append(clients, []any{entry.Name(), base + ".key"})
		} else if strings.HasSuffix(entry.Name(), ".crt") {
			authorities = append(authorities, entry.Name())
		}
	}
	return hostSettings{CA: authorities, Client: clients}
}

func parseHosts(text []byte, itself Host) (hosts []Host, err error) {
	var file struct {
		Server string                  `toml:"server"`
		Host   map[string]hostSettings `toml:"host"`
	}
	if err := toml.Unmarshal(text, &file); err != nil {
		if syntax, is := errors.AsType[*toml.DecodeError](err); is {
			line, _ := syntax.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, err
	}
	if err := toml.Unmarshal(text, &itself.settings); err != nil {
		return nil, err
	}
	add := func(address string, settings hostSettings) error {
		host := itself
		if host.settings = settings; len(settings.Capabilities) > 0 &&
			!slices.ContainsFunc(settings.Capabilities, func(c string) bool { return strings.EqualFold(c, "resolve") }) {
			return nil // containerd does not take its word for a tag, and signatures are under tags
		}
		if address != "" {
			if err := host.setAddress(address); err != nil {
				return fmt.Errorf("%q: %w", address, err)
			}
		}
		hosts = append(hosts, host)
		return nil
	}
	for _, address := range hostOrder(text) {
		if err := add(address, file.Host[address]); err != nil {
			return nil, err
		}
	}
	if err := add(file.Server, itself.settings); err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return nil, errors.New("no host has the capability resolve")
	}
	return hosts, nil
}

// hostOrder lists the [host."ADDRESS"] tables of a sound file, whose order a map loses.
func hostOrder(text []byte) (addresses []string) {
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		if table := parser.Expression(); table.Kind == unstable.Table {
			var key []string
			for parts := table.Key(); parts.Next(); {
				key = append(key, string(parts.Node().Data))
			}
			if len(key) > 1 && key[0] == "host" && !slices.Contains(addresses, key[1]) {
				addresses = append(addresses, key[1])
			}
		}
	}
	return addresses
}

func (h *Host) setAddress(address string) error {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	root := strings.TrimSuffix(path.Clean("/"+parsed.Path), "/")
	if !h.settings.OverridePath && !strings.HasSuffix(root, "/v2") {
		root += "/v2"
	}
	prefix, project, found := strings.Cut(root+"/", "/v2/")
	if !found {
		return errors.New("kubecarry can only read a registry whose path has /v2")
	}
	options := []name.Option{name.StrictValidation}
	if parsed.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(parsed.Host, options...)
	h.Repository, h.pathPrefix = registry.Repo(project+h.Origin.RepositoryStr()), prefix
	return err
}

func items(value any) []any {
	if list, is := value.([]any); is || value == nil {
		return list
	}
	return []any{value}
}

func (h Host) file(value any) string {
	file := fmt.Sprint(value)
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(h.dir, file)
}

func (h Host) authorities() (files []string) {
	for _, file := range items(h.settings.CA) {
		files = append(files, h.file(file))
	}
	return files
}

func (h Host) configure(config *tls.Config) error {
	config.InsecureSkipVerify = h.settings.SkipVerify // as the node's owner has chosen; signatures are checked all the same
	for _, client := range items(h.settings.Client) {
		files := slices.DeleteFunc(slices.Clone(items(client)), func(file any) bool { return file == "" })
		if len(files) == 0 {
			continue
		}
		pair, err := tls.LoadX509KeyPair(h.file(files[0]), h.file(files[len(files)-1]))
		if err != nil {
			return fmt.Errorf("the client certificate for %s: %w", h.Repository.Registry, err)
		}
		config.Certificates = append(config.Certificates, pair)
	}
	return nil
}

// hostTransport shapes the requests to a host as containerd does. Those to a token server or a blob store stay as they are.
type hostTransport struct {
	Host
	next http.RoundTripper
}

func (t hostTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != t.Repository.RegistryStr() {
		return t.next.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	for header, values := range t.settings.Header {
		for _, value := range items(values) {
			request.Header.Add(header, fmt.Sprint(value))
		}
	}
	if strings.HasPrefix(request.URL.Path, "/v2/") {
		request.URL.Path = t.pathPrefix + request.URL.Path
		if query := request.URL.Query(); t.IsMirror() {
			query.Set("ns", namespace(t.Origin)) // a mirror of several registries learns from this which one is meant
			request.URL.RawQuery = query.Encode()
		}
	}
	return t.next.RoundTrip(request)
}
