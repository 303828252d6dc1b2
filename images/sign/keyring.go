package sign

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/images/kmsclient"
)

// Keyring opens keys as cosign names them: a file, env://VARIABLE or a KMS URI. It opens each private key only once.
// A nil Keyring is an empty one.
type Keyring struct {
	// Cache gives the folder for the KMS clients, which are compiled on first use. Without it, and for other schemes,
	// a KMS needs a program sigstore-kms-SCHEME on PATH.
	Cache func() (string, error)
	// Ask, if not nil, asks for the password of a key when COSIGN_PASSWORD is not set.
	Ask      func(ctx context.Context, ref string) ([]byte, error)
	Progress progress.Func

	opened sync.Map // Key, by ref
}

// IsKMS reports whether ref is the URI of a key in a KMS.
func IsKMS(ref string) bool { return strings.Contains(ref, "://") && !strings.HasPrefix(ref, "env://") }

// Key opens a private key.
func (r *Keyring) Key(ctx context.Context, ref string) (Key, error) {
	if r == nil {
		r = &Keyring{}
	}
	if key, found := r.opened.Load(ref); found {
		return key.(Key), nil
	}
	key, _, err := r.open(ctx, ref, func([]byte) bool { return true })
	if err == nil {
		r.opened.Store(ref, key)
	}
	return key, err
}

// PublicKey opens a public key. A file or a variable may hold several.
func (r *Keyring) PublicKey(ctx context.Context, ref string) (PublicKey, error) {
	key, _, err := r.open(ctx, ref, func([]byte) bool { return false })
	return key.PublicKey, err
}

// EitherKey opens a key that may be public or private, and reports whether it is private, as one in a KMS is.
func (r *Keyring) EitherKey(ctx context.Context, ref string) (key Key, private bool, err error) {
	return r.open(ctx, ref, func(text []byte) bool { return bytes.Contains(text, []byte("PRIVATE KEY-----")) })
}

// open reads ref only once, since it may be a pipe.
func (r *Keyring) open(ctx context.Context, ref string, isPrivate func(text []byte) bool) (key Key, private bool, err error) {
	if r == nil {
		r = &Keyring{}
	}
	if IsKMS(ref) {
		key, err = r.openKMS(ctx, ref)
		return key, true, err
	}
	text, err := readKey(ctx, ref)
	if err != nil {
		return key, false, err
	}
	if !isPrivate(text) {
		key.PublicKey, err = parsePublicKeys(ref, text)
		return key, false, err
	}
	signer, err := r.decrypt(ctx, ref, text)
	if err == nil {
		key, err = keyOf(ctx, ref, signer)
	}
	return key, true, err
}

func keyOf(ctx context.Context, ref string, signer signature.Signer) (Key, error) {
	half, err := signer.PublicKey(options.WithContext(ctx))
	if err != nil {
		return Key{}, fmt.Errorf("the key %s: %w", ref, err)
	}
	public, err := publicKey(ref, half)
	return Key{PublicKey: public, signer: signer}, err
}

// passwordTries is how often a person may mistype.
const passwordTries = 3

func (r *Keyring) decrypt(ctx context.Context, ref string, text []byte) (signature.Signer, error) {
	secret, set := os.LookupEnv("COSIGN_PASSWORD")
	for asked := 0; ; asked++ {
		signer, err := cosign.LoadPrivateKey(text, []byte(secret), nil)
		switch {
		case err == nil:
			return signer, nil
		case !strings.Contains(err.Error(), "decryption failed"):
			return nil, fmt.Errorf("%s is not a cosign private key (%w)\n"+
				"Give the cosign.key that `cosign generate-key-pair` or `cosign import-key-pair` writes.", ref, err)
		case !set && r.Ask == nil:
			return nil, fmt.Errorf("the key %s needs a password\nSet COSIGN_PASSWORD to the password that it was made with.", ref)
		case set || asked == passwordTries:
			return nil, fmt.Errorf("wrong password for the key %s\nSet COSIGN_PASSWORD to the password that it was made with.", ref)
		case asked == 0:
			r.Progress.Note("%s is encrypted, and COSIGN_PASSWORD is not set", ref)
		default:
			r.Progress.Note("that password is wrong")
		}
		typed, err := r.Ask(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("reading the password of %s: %w", ref, err)
		}
		secret = string(typed)
	}
}

// openKMS prefers the user's own plugin to our client.
func (r *Keyring) openKMS(ctx context.Context, ref string) (Key, error) {
	scheme, _, _ := strings.Cut(ref, "://")
	var signer signature.Signer
	signer, err := kms.Get(ctx, ref, crypto.SHA256)
	if errors.As(err, new(*kms.ProviderNotFoundError)) && r.Cache != nil && kmsclient.Has(scheme) {
		if signer, err = r.client(ctx, ref); err != nil {
			return Key{}, fmt.Errorf("the key %s needs a KMS client, which is compiled once: %w\n"+
				"To check signatures you need no client: give the public key as a file.", ref, err)
		}
	} else if err != nil {
		return Key{}, fmt.Errorf("the key %s: %w\nThis key needs the plugin program sigstore-kms-%s on PATH. kubecarry has its own clients for %s.",
			ref, err, scheme, kmsclient.Schemes)
	}
	ctx, cancel := context.WithTimeout(ctx, kmsclient.Limit)
	defer cancel()
	key, err := keyOf(ctx, ref, signer)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("the KMS of %s gave no answer within %s\nCheck the connection to it, or give the public key as a file.", ref, kmsclient.Limit)
	}
	key.signer = checkedSigner{signer, key.PublicKey}
	return key, err
}

func (r *Keyring) client(ctx context.Context, ref string) (kmsclient.Key, error) {
	cache, err := r.Cache()
	if err != nil {
		return kmsclient.Key{}, err
	}
	return kmsclient.Open(ctx, ref, cache, r.Progress)
}

// checkedSigner checks each signature of a KMS, which may sign with a newer version of the key or with another hash.
type checkedSigner struct {
	signature.Signer
	public PublicKey
}

func (s checkedSigner) SignMessage(message io.Reader, opts ...signature.SignOption) ([]byte, error) {
	text, err := io.ReadAll(message)
	if err != nil {
		return nil, err
	}
	signed, err := s.Signer.SignMessage(bytes.NewReader(text), opts...)
	if err != nil {
		return nil, fmt.Errorf("the key %s: %w", s.public.Name, err)
	}
	if err := s.public.keys[0].VerifySignature(bytes.NewReader(signed), bytes.NewReader(text)); err != nil {
		return nil, fmt.Errorf("the public key of %s does not accept the signature that its KMS made: %w\n"+
			"Use an ECDSA P-256 key. If the key has just been rotated, run this again.", s.public.Name, err)
	}
	return signed, nil
}

// PublicKey does not ask the KMS again for each attestation.
func (s checkedSigner) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return s.public.keys[0].PublicKey()
}
