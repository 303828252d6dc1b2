package conformance

import (
	_ "embed"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed limits.yaml
var limitsFile string

// limit is a reason why the embedded cluster cannot run a test.
type limit struct {
	Test     string `yaml:"test"`
	Cause    string `yaml:"cause"`
	StandIns bool   `yaml:"onlyWithStandIns"`
}

// cannotRun returns the cause for each of the tests that has one.
func cannotRun(tests []string, standIns bool) (map[string]string, error) {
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
			if strings.Contains(test, l.Test) && (standIns || !l.StandIns) {
				causes[test] = l.Cause
			}
		}
	}
	return causes, nil
}
