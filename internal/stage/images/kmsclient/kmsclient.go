// Package kmsclient builds and runs sigstore's KMS clients. Each is a program of its own, compiled on first use:
// their cloud SDKs are large, and nodes have no need of them.
package kmsclient

import (
	"bytes"
	"context"
	"crypto"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/build/tools"
)

var (
	//go:embed kms.mod
	goMod []byte
	//go:embed kms.sum
	goSum []byte
	//go:embed main.go.txt
	mainGo []byte
)

// providers are sigstore's packages, by the scheme of a key's URI.
var providers = map[string]string{"awskms": "aws", "azurekms": "azure", "gcpkms": "gcp", "hashivault": "hashivault"}

// Schemes names those that Has, for messages.
const Schemes = "awskms, azurekms, gcpkms and hashivault"

// Has reports whether there is a client for URIs of the scheme.
func Has(scheme string) bool { return providers[scheme] != "" }

// Limit bounds one request to a KMS, with its login.
const Limit = time.Minute

// Key is a key in a KMS.
type Key struct{ program, uri string }

// Open compiles the client for the URI, unless the cache has it. It does not contact the KMS.
func Open(ctx context.Context, uri, cache string, report progress.Func) (Key, error) {
	scheme, _, _ := strings.Cut(uri, "://")
	module := tools.Module{Name: "kms-" + scheme, Mod: goMod, Sum: goSum, Main: bytes.Replace(mainGo, []byte("PROVIDER"), []byte(providers[scheme]), 1)}
	// The Go that built kubecarry is the one most likely to be here already.
	program, err := module.Build(ctx, strings.Fields(strings.ReplaceAll(runtime.Version(), "-X:", " "))[0], cache, report)
	return Key{program, uri}, err
}

// PublicKey asks the KMS.
func (k Key) PublicKey(options ...signature.PublicKeyOption) (crypto.PublicKey, error) {
	text, err := k.ask(contextOf(options), "public-key", nil)
	if err != nil {
		return nil, err
	}
	return cryptoutils.UnmarshalPEMToPublicKey(text)
}

// SignMessage asks the KMS.
func (k Key) SignMessage(message io.Reader, options ...signature.SignOption) ([]byte, error) {
	return k.ask(contextOf(options), "sign", message)
}

func contextOf[T signature.RPCOption](options []T) context.Context {
	ctx := context.Background()
	for _, option := range options {
		option.ApplyContext(&ctx)
	}
	return ctx
}

func (k Key) ask(ctx context.Context, action string, input io.Reader) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	cmd := child.Command(ctx, k.program, action, k.uri)
	cmd.Stdin = input
	answer, err := child.Output(cmd)
	failure, failed := errors.AsType[*child.Error](err)
	switch {
	case failed && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("its KMS gave no answer within %s\nCheck the connection to it.", Limit)
	case failed && ctx.Err() == nil && failure.Stderr != "":
		return nil, fmt.Errorf("%s\nCheck the URI, and that you are logged in to the KMS and may use this key.", strings.TrimSpace(failure.Stderr))
	}
	return answer, err
}
