package credentials

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
)

func TestALoginGoesOnlyWhereTheKubeletWouldSendIt(t *testing.T) {
	logins := map[string]authn.AuthConfig{}
	for _, pattern := range []string{"https://r.example", "r.example/k8s", "r.example:5000", "*.dkr.ecr.*.example", "https://index.docker.io/v1/"} {
		logins[pattern] = authn.AuthConfig{Username: pattern}
	}
	for image, want := range map[string]string{
		"r.example/other/a":                 "https://r.example",
		"r.example/k8s/a":                   "r.example/k8s",
		"r.example:5000/k8s/a":              "r.example:5000",
		"r.example:5001/k8s/a":              "",
		"r.example.invalid/k8s/a":           "",
		"1.dkr.ecr.north.example/k8s/a":     "*.dkr.ecr.*.example",
		"1.dkr.ecr.north.not.example/k8s/a": "",
		"docker.io/k8s/a":                   "https://index.docker.io/v1/",
	} {
		if got := best(logins, image).Username; got != want {
			t.Errorf("%s gets the login for %q, want %q", image, got, want)
		}
	}
}
