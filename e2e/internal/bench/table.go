//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

type row struct {
	step, builder string
	cost
	pull    int64 // -1 if the builder makes no image
	changed int   // digests; -1 if unknown
}

func printTable(out io.Writer, rows []row) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "CASE\tBUILDER\tWALL\tOF UPSTREAM\tCPU\tPEAK MEMORY\tTO PULL\tNEW DIGESTS")
	for _, r := range rows {
		ratio, pull, changed := "-", "no image", "-"
		if r.changed >= 0 {
			changed = fmt.Sprint(r.changed)
		}
		if i := slices.IndexFunc(rows, func(peer row) bool { return peer.step == r.step && peer.builder == "upstream" }); i >= 0 {
			ratio = fmt.Sprintf("%.2f", r.wall.Seconds()/rows[i].wall.Seconds())
		}
		if r.pull >= 0 {
			pull = fmt.Sprintf("%.1f MB", float64(r.pull)/1e6)
		}
		fmt.Fprintf(w, "%s\t%s\t%.1f s\t%s\t%.1f s\t%d MiB\t%s\t%s\n", r.step, r.builder, r.wall.Seconds(), ratio, r.cpu.Seconds(), r.memory>>20, pull, changed)
	}
	return w.Flush()
}
