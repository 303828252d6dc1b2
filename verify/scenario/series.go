package scenario

// Series is a quantity that a scenario sampled while it waited.
type Series struct {
	Name    string   `json:"name"` // what was counted: "pods charged to the quota"
	Samples []Sample `json:"samples"`
}

// Sample is what was seen some time after the scenario began to look.
type Sample struct {
	Seconds float64 `json:"seconds"`
	Value   float64 `json:"value"`
	Want    float64 `json:"want"` // the value that is right at that moment
}

// Add appends a sample. Of a run of equal ones, only the first and the last are kept.
func (s *Series) Add(sample Sample) {
	same := func(other Sample) bool { return other.Value == sample.Value && other.Want == sample.Want }
	if n := len(s.Samples); n >= 2 && same(s.Samples[n-1]) && same(s.Samples[n-2]) {
		s.Samples = s.Samples[:n-1]
	}
	s.Samples = append(s.Samples, sample)
}
