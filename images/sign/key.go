// Package sign makes and checks cosign's signatures and attestations with a key. It contacts no public log.
package sign

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

// PublicKey checks signatures. It may hold several keys, and then takes the signature of any one of them.
type PublicKey struct {
	PEM  []byte
	Name string // where it came from, for messages

	keys []single
}

type single struct {
	signature.Verifier
	pem []byte
}

// AnyOf joins keys into one that takes the signature of any of them.
func AnyOf(keys ...PublicKey) PublicKey {
	var joined PublicKey
	var names []string
	for _, key := range keys {
		joined.PEM, joined.keys = append(joined.PEM, key.PEM...), append(joined.keys, key.keys...)
		names = append(names, key.Name)
	}
	joined.Name = strings.Join(slices.Compact(names), " or ")
	return joined
}

// Each undoes AnyOf.
func (k PublicKey) Each() []PublicKey {
	all := make([]PublicKey, len(k.keys))
	for i, key := range k.keys {
		all[i] = PublicKey{PEM: key.pem, Name: k.Name, keys: []single{key}}
	}
	return all
}

// Key makes signatures.
type Key struct {
	PublicKey
	signer signature.Signer
}

func password(bool) ([]byte, error) { return []byte(os.Getenv("COSIGN_PASSWORD")), nil }

// LoadKey is Keyring.Key for a program that has no terminal, and builds no KMS client.
func LoadKey(ctx context.Context, ref string) (Key, error) { return new(Keyring).Key(ctx, ref) }

// LoadPublicKey is Keyring.PublicKey for a program that builds no KMS client.
func LoadPublicKey(ctx context.Context, ref string) (PublicKey, error) {
	return new(Keyring).PublicKey(ctx, ref)
}

// parsePublicKeys reads one key or several.
func parsePublicKeys(ref string, text []byte) (PublicKey, error) {
	// pem.Decode would pass over a damaged key in silence.
	const begin = "-----BEGIN "
	blocks := strings.Split(string(text), begin)
	var keys []PublicKey
	for i, block := range blocks[min(1, len(blocks)-1):] {
		parsed, err := cryptoutils.UnmarshalPEMToPublicKey([]byte(begin + block))
		if err != nil {
			which := ref
			if len(blocks) > 2 {
				which = fmt.Sprintf("entry %d of %s", i+1, ref)
			}
			return PublicKey{}, fmt.Errorf("%s is not a public key (%w)\nGive the cosign.pub that came with the images.", which, err)
		}
		key, err := publicKey(ref, parsed)
		if err != nil {
			return PublicKey{}, err
		}
		keys = append(keys, key)
	}
	return AnyOf(keys...), nil
}

// publicKey checks on this machine even for a KMS: one that could not be reached would seem to refuse a signature.
func publicKey(ref string, key crypto.PublicKey) (PublicKey, error) {
	verifier, err := signature.LoadDefaultVerifier(key, *cosign.GetDefaultLoadOptions(nil)...)
	if err != nil {
		return PublicKey{}, fmt.Errorf("the key %s: %w", ref, err)
	}
	text, err := cryptoutils.MarshalPublicKeyToPEM(key)
	return PublicKey{PEM: text, Name: ref, keys: []single{{verifier, text}}}, err
}

func readKey(ctx context.Context, ref string) ([]byte, error) {
	if variable, found := strings.CutPrefix(ref, "env://"); found {
		if os.Getenv(variable) == "" {
			return nil, fmt.Errorf("the key %s is empty\nSet %s to the text of the key file.", ref, variable)
		}
		return []byte(os.Getenv(variable)), nil
	}
	text, err := textfile.ReadPath(ctx, ref, 1)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key %s: %w", ref, err)
	}
	return text, nil
}

// DefaultKeyPath is where the user's own key is or would be, or "" if they have no config folder.
func DefaultKeyPath() string {
	config, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(config, "kubecarry", "cosign.key")
}

// DefaultKey returns the path of the user's own key, and makes that key if there is none.
func DefaultKey(ctx context.Context, report progress.Func) (string, error) {
	if _, err := os.UserConfigDir(); err != nil {
		return "", fmt.Errorf("there is no folder to keep a signing key in (%w)\nGive a key with --key.", err)
	}
	path := DefaultKeyPath()
	folder, err := disk.Lock(ctx, filepath.Dir(path), nil)
	if err != nil {
		return "", err
	}
	defer folder.Unlock()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	pair, err := cosign.GenerateKeyPair(password)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder.Path, 0o700); err != nil {
		return "", err
	}
	if err := renameio.WriteFile(filepath.Join(folder.Path, "cosign.pub"), pair.PublicBytes, 0o644); err != nil {
		return "", err
	}
	if err := renameio.WriteFile(path, pair.PrivateBytes, 0o600); err != nil {
		return "", err
	}
	report.Note("made a signing key at %s. Keep it safe, and use it for every build, or give your own with --key", path)
	return path, nil
}
