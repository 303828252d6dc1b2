package verify

import (
	"encoding/json"
	"io"
)

// WriteJSON writes the rows as a list, each with its verdict.
func WriteJSON(w io.Writer, rows []Row) error {
	type judged struct {
		Row
		Verdict Verdict `json:"verdict"`
		Problem string  `json:"problem,omitempty"`
	}
	list := make([]judged, len(rows))
	for i, row := range rows {
		list[i].Row = row
		list[i].Verdict, list[i].Problem = row.Judge()
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(list)
}
