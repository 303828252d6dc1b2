package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	requestsMetric   = "apiserver_request_total"
	admissionsMetric = "apiserver_admission_controller_admission_duration_seconds_count"
	patchMetric      = "kubecarry_patch_enabled"
)

// QuotaWrites is what one API server has counted since it started.
type QuotaWrites struct {
	// Total is the number of writes to a quota's status, and Conflicts those of them that were answered with 409.
	Total, Conflicts int
	// Refused is the number of requests that quota admission turned down, for any reason.
	Refused int
	// CreateConflicts is the number of creates of what quotas limit that were answered with 409, for any reason.
	CreateConflicts int
}

func (c *Client) readMetrics(ctx context.Context, s *Snapshot) error {
	body, err := c.send(ctx, c.rest.Get().AbsPath("/metrics"))
	if err != nil {
		return fmt.Errorf("cannot get /metrics: %w", err)
	}
	// The rest is megabytes, and may be a proxy's page, on which the parser can panic.
	var wanted bytes.Buffer
	for line := range bytes.Lines(body) {
		if name, _, _ := bytes.Cut(line, []byte("{")); slices.Contains([]string{requestsMetric, admissionsMetric, patchMetric}, string(name)) {
			wanted.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return fmt.Errorf("cannot read /metrics: %w", err)
	}
	s.PatchModes = map[string]string{}
	for _, m := range families[patchMetric].GetMetric() {
		if have := labelsOf(m); m.GetUntyped().GetValue() != 0 {
			s.PatchModes[have["patch"]] = cmp.Or(have["mode"], "on")
		} else if s.PatchModes[have["patch"]] == "" {
			s.PatchModes[have["patch"]] = "off"
		}
	}
	requests := families[requestsMetric]
	if requests == nil {
		return errors.New("/metrics has no " + requestsMetric)
	}
	admissions := families[admissionsMetric]
	writes := &QuotaWrites{
		Total:     total(requests, model.LabelSet{"resource": "resourcequotas", "subresource": "status", "verb": "PUT"}),
		Conflicts: total(requests, model.LabelSet{"resource": "resourcequotas", "subresource": "status", "code": "409"}),
		Refused:   total(admissions, model.LabelSet{"name": "ResourceQuota", "rejected": "true"}),
	}
	for _, r := range s.countedByQuotas() {
		plural, _, _ := strings.Cut(string(r), ".")
		writes.CreateConflicts += total(requests,
			model.LabelSet{"resource": model.LabelValue(plural), "subresource": "", "verb": "POST", "code": "409"})
	}
	s.QuotaWrites = writes
	return nil
}

func labelsOf(m *dto.Metric) map[model.LabelName]string {
	have := map[model.LabelName]string{}
	for _, label := range m.GetLabel() {
		have[model.LabelName(label.GetName())] = label.GetValue()
	}
	return have
}

// total adds up the series that have the wanted labels.
func total(family *dto.MetricFamily, want model.LabelSet) int {
	n := 0
series:
	for _, m := range family.GetMetric() {
		have := labelsOf(m)
		for name, value := range want {
			if have[name] != string(value) {
				continue series
			}
		}
		n += int(m.GetUntyped().GetValue())
	}
	return n
}
