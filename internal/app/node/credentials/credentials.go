// Package credentials finds the login for a registry where the kubelet would: in its config.json, or from one of its
// credential provider plugins.
package credentials

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/yaml"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

// Kubelet holds the values of the kubelet's flags. The zero Kubelet has no login.
type Kubelet struct {
	RootDir        string // --root-dir
	ProviderConfig string // --image-credential-provider-config: a file, or a folder of them
	ProviderDir    string // --image-credential-provider-bin-dir
}

// providerLimit is the kubelet's own.
const providerLimit = time.Minute

// Login is empty if the kubelet has none for the repository.
func (k Kubelet) Login(ctx context.Context, repository name.Repository) (authn.AuthConfig, error) {
	image := strings.Replace(repository.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
	if login, err := k.fromFile(image); err != nil || login != (authn.AuthConfig{}) {
		return login, err
	}
	providers, err := k.providers()
	if err != nil {
		return authn.AuthConfig{}, fmt.Errorf("cannot read the kubelet's credential providers in %s: %w", k.ProviderConfig, err)
	}
	for _, p := range providers {
		// A static pod has no service account.
		if p.TokenAttributes.RequireServiceAccount || !slices.ContainsFunc(p.MatchImages, func(pattern string) bool { return matches(pattern, image) }) {
			continue
		}
		if login, err := p.ask(ctx, k.ProviderDir, image); err != nil {
			return login, fmt.Errorf("the kubelet's credential provider %s: %w", p.Name, err)
		} else if login != (authn.AuthConfig{}) {
			return login, nil
		}
	}
	return authn.AuthConfig{}, nil
}

func (k Kubelet) fromFile(image string) (authn.AuthConfig, error) {
	if k.RootDir == "" {
		return authn.AuthConfig{}, nil
	}
	file := filepath.Join(k.RootDir, "config.json")
	text, err := textfile.ReadFile(file, 16)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // a dry run needs no root
		return authn.AuthConfig{}, nil
	}
	var config struct{ Auths map[string]authn.AuthConfig }
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil {
		return authn.AuthConfig{}, fmt.Errorf("cannot read the kubelet's logins in %s: %w\nCorrect the file, or do without it: --kubelet-root-dir=''", file, err)
	}
	return best(config.Auths, image), nil
}

// best takes the most specific of the logins whose pattern matches.
func best(logins map[string]authn.AuthConfig, image string) authn.AuthConfig {
	patterns := slices.SortedFunc(maps.Keys(logins), func(a, b string) int { return strings.Compare(withoutScheme(b), withoutScheme(a)) })
	if i := slices.IndexFunc(patterns, func(pattern string) bool { return matches(pattern, image) }); i >= 0 {
		return logins[patterns[i]]
	}
	return authn.AuthConfig{}
}

func withoutScheme(pattern string) string {
	return strings.TrimPrefix(strings.TrimPrefix(pattern, "https://"), "http://")
}

// matches follows the kubelet: a * stands for one label of the host, the ports are equal, and the path is a prefix.
func matches(pattern, image string) bool {
	glob, err1 := url.Parse("https://" + strings.Replace(withoutScheme(pattern), name.DefaultRegistry, "docker.io", 1))
	target, err2 := url.Parse("https://" + image)
	if err1 != nil || err2 != nil {
		return false
	}
	if strings.HasPrefix(glob.Path, "/v1/") || strings.HasPrefix(glob.Path, "/v2/") { // as old Docker clients wrote it
		glob.Path = glob.Path[len("/v1"):]
	}
	host, _ := path.Match(strings.ReplaceAll(glob.Hostname(), ".", "/"), strings.ReplaceAll(target.Hostname(), ".", "/"))
	return host && glob.Port() == target.Port() && strings.HasPrefix(target.Path, glob.Path)
}

type provider struct {
	Name, APIVersion string
	MatchImages      []string
	Args             []string
	Env              []struct{ Name, Value string }
	TokenAttributes  struct{ RequireServiceAccount bool }
}

func (k Kubelet) providers() (all []provider, err error) {
	if k.ProviderConfig == "" {
		return nil, nil
	}
	files := []string{k.ProviderConfig}
	if entries, err := os.ReadDir(k.ProviderConfig); err == nil {
		files = nil
		for _, entry := range entries {
			if slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(entry.Name())) {
				files = append(files, filepath.Join(k.ProviderConfig, entry.Name()))
			}
		}
	}
	for _, file := range files {
		var config struct{ Providers []provider }
		text, err := textfile.ReadFile(file, 1)
		if err == nil {
			err = yaml.Unmarshal(text, &config)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, config.Providers...)
	}
	if len(all) == 0 {
		return nil, errors.New("it names no provider")
	}
	return all, nil
}

func (p provider) ask(ctx context.Context, dir, image string) (authn.AuthConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, providerLimit)
	defer cancel()
	request, err := json.Marshal(map[string]string{"apiVersion": p.APIVersion, "kind": "CredentialProviderRequest", "image": image})
	if err != nil {
		return authn.AuthConfig{}, err
	}
	program, err := filepath.Abs(filepath.Join(dir, p.Name)) // never one on PATH
	if err != nil {
		return authn.AuthConfig{}, err
	}
	cmd := child.Command(ctx, program, p.Args...)
	cmd.Stdin, cmd.Env = bytes.NewReader(request), os.Environ()
	for _, variable := range p.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	text, err := child.Output(cmd)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it gave no answer within %s", providerLimit)
	}
	if err != nil {
		return authn.AuthConfig{}, err
	}
	var response struct{ Auth map[string]authn.AuthConfig }
	if json.Unmarshal(text, &response) != nil {
		return authn.AuthConfig{}, errors.New("its answer is not a CredentialProviderResponse") // and may hold a secret
	}
	return best(response.Auth, image), nil
}
