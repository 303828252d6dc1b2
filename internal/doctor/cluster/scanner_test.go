package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func randomValue(random *rand.Rand, depth int) any {
	text := func() string {
		var b strings.Builder
		for range random.IntN(6) {
			b.WriteString([]string{`\`, `"`, "{", "]", ",", "    ", "\n", "é"}[random.IntN(8)])
		}
		return b.String()
	}
	switch choice := random.IntN(5); {
	case choice == 0:
		return []any{true, nil, -1.5e30}[random.IntN(3)]
	case choice == 1 || depth == 0:
		return text()
	case choice == 2:
		return []any{randomValue(random, depth-1), randomValue(random, depth-1)}[:random.IntN(3)]
	}
	return map[string]any{text(): randomValue(random, depth-1), text(): randomValue(random, depth-1)}
}

func TestScannerAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		values := []any{randomValue(random, 4), randomValue(random, 4)}
		indented, _ := json.MarshalIndent(values, "", "    ")
		for _, s := range []*scanner{{rest: indented}, {in: iotest.OneByteReader(bytes.NewReader(indented)), buffer: make([]byte, 1)}} {
			i := 0
			s.each('[', ']', func() bool {
				want, _ := json.Marshal(values[i])
				if got := s.appendValue(nil); !bytes.Equal(got, want) {
					t.Fatalf("got %s, want %s", got, want)
				}
				i++
				return true
			})
			if s.err != nil || i != 2 || s.newlines != bytes.Count(indented, []byte("\n")) {
				t.Fatalf("%d values, %d newlines and error %v in %s", i, s.newlines, s.err, indented)
			}
		}
	}
}

func TestScannerDropsOnlyUnreadStructures(t *testing.T) {
	s := &scanner{rest: []byte(`{"labels": {"state": "on"}, "state": {"images": ["]"]}, "args": ["state", {}], "images": [[]]}`)}
	if got := string(s.appendValue(nil)); got != `{"labels":{"state":"on"},"state":null,"args":["state",{}],"images":null}` {
		t.Errorf("got %s", got)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestEndlessObjectIsRefused(t *testing.T) {
	s := &scanner{rest: []byte(`{"a": "`), in: endless{}}
	if s.appendValue(make([]byte, 0, maxObject+1<<20)); !errors.Is(s.err, errTooLarge) {
		t.Errorf("got %v", s.err)
	}
}
