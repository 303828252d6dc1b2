package sign

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore/pkg/signature"
)

func TestAPasswordIsAskedForOnceUnlessItIsSet(t *testing.T) {
	pair, err := cosign.GenerateKeyPair(func(bool) ([]byte, error) { return []byte("right"), nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("KEY", string(pair.PrivateBytes))
	answers := []string{"wrong", "right"}
	ring := &Keyring{Ask: func(context.Context, string) ([]byte, error) {
		answer := answers[0]
		answers = answers[1:]
		return []byte(answer), nil
	}}

	t.Setenv("COSIGN_PASSWORD", "")
	if _, err := ring.Key(t.Context(), "env://KEY"); err == nil || len(answers) != 2 {
		t.Errorf("with a wrong COSIGN_PASSWORD: %v, after %d questions", err, 2-len(answers))
	}
	os.Unsetenv("COSIGN_PASSWORD")
	for range 2 {
		if _, err := ring.Key(t.Context(), "env://KEY"); err != nil || len(answers) != 0 {
			t.Errorf("got %v, after %d questions", err, 2-len(answers))
		}
	}
}

func TestASignatureThatNobodyCouldVerifyIsNotUsed(t *testing.T) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	for hash, accepted := range map[crypto.Hash]bool{crypto.SHA256: true, crypto.SHA384: false} {
		signer, err := signature.LoadECDSASigner(private, hash)
		if err != nil {
			t.Fatal(err)
		}
		key, err := keyOf(t.Context(), "kms://key", signer)
		if err != nil {
			t.Fatal(err)
		}
		key.signer = checkedSigner{signer, key.PublicKey}
		if _, err := key.Sign(t.Context(), "name", v1.Hash{}); (err == nil) != accepted || err != nil && !strings.Contains(err.Error(), "does not accept") {
			t.Errorf("with %s: %v", hash, err)
		}
	}
}
