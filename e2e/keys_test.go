package e2e

import (
	"context"
	"crypto"
	"errors"
	"log"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"
)

// keypair NAME writes NAME.key and NAME.pub, and sets NAME_key to the text of the first.
func keypair(ts *testscript.TestScript, _ bool, args []string) {
	pair, err := cosign.GenerateKeyPair(func(bool) ([]byte, error) { return []byte(ts.Getenv("COSIGN_PASSWORD")), nil })
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), pair.PrivateBytes, 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pub"), pair.PublicBytes, 0o666))
	ts.Setenv(args[0]+"_key", string(pair.PrivateBytes))
}

// kmsPlugin speaks sigstore's plugin protocol for file-kms://FILE.
func kmsPlugin() {
	args, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		log.Fatal(err)
	}
	text, err := os.ReadFile(args.InitOptions.KeyResourceID)
	if err != nil {
		log.Fatal(err)
	}
	key, err := cosign.LoadPrivateKey(text, []byte(os.Getenv("COSIGN_PASSWORD")), nil)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := handler.Dispatch(os.Stdout, os.Stdin, args, fileKMS{key}); err != nil {
		log.Fatal(err)
	}
}

type fileKMS struct{ signature.SignerVerifier }

func (fileKMS) DefaultAlgorithm() string      { return "ecdsa-p256" }
func (fileKMS) SupportedAlgorithms() []string { return []string{"ecdsa-p256"} }

func (fileKMS) CreateKey(context.Context, string) (crypto.PublicKey, error) {
	return nil, errors.ErrUnsupported
}

func (fileKMS) CryptoSigner(context.Context, func(error)) (crypto.Signer, crypto.SignerOpts, error) {
	return nil, nil, errors.ErrUnsupported
}
