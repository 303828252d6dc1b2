package conformance

import (
	_ "embed"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/version"
)

//go:embed limits.yaml
var limitsFile string

// limit is a reason why the embedded cluster cannot run a test.
type limit struct {
	Test             string `yaml:"test"`
	WithStandIns     bool   `yaml:"withStandIns"`
	ContainerdBefore string `yaml:"containerdBefore"`
	Cause            string `yaml:"cause"`
}

func (l limit) holds(standIns bool, containerd *version.Version) bool {
	return (standIns || !l.WithStandIns) && (l.ContainerdBefore == "" || containerd.LessThan(version.MustParseGeneric(l.ContainerdBefore)))
}

// cannotRun returns the causes for each of the tests that has any.
func cannotRun(tests []string, standIns bool, containerd *version.Version) (map[string]string, error) {
	var file struct {
		Format int     `yaml:"format"`
		Limits []limit `yaml:"limits"`
	}
	decoder := yaml.NewDecoder(strings.NewReader(limitsFile))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil {
		return nil, err
	}
	causes := map[string]string{}
	for _, test := range tests {
		for _, l := range file.Limits {
			if strings.Contains(test, l.Test) && l.holds(standIns, containerd) {
				causes[test] = strings.TrimSpace(causes[test] + " " + l.Cause)
			}
		}
	}
	return causes, nil
}
