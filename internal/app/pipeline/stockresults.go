package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// stockResultsFolder is in the cache.
const (
	stockResultsFolder = "stock-results"
	stockResultFormat  = 1
)

// stockResults keeps what proofs and guards gave on stock. A result is found again only by all that it came from: the
// images, the tools, a kit's script, and this very kubecarry, which holds the harness and the curated scenarios.
type stockResults struct {
	dir      string
	prepared Prepared
	self     string
}

type stockResult struct {
	Format  int            `json:"format"`
	Time    time.Time      `json:"time"`
	Outcome verify.Outcome `json:"outcome"`
}

// runWithKept runs the scenarios, but not on stock where its result is kept.
func (b Builder) runWithKept(ctx context.Context, v Verification, prepared Prepared, options verify.Options) ([]verify.Row, error) {
	folder, err := disk.Lock(ctx, filepath.Join(b.Cache, stockResultsFolder), b.Progress)
	if err != nil {
		return nil, err
	}
	defer folder.Unlock()
	kept, err := newStockResults(folder.Path, prepared)
	if err != nil {
		return nil, err
	}
	if !v.Fresh {
		options.StockResults = kept.find(v.Scenarios)
	}
	if n := len(options.StockResults); n > 0 {
		b.Progress.Note("the results on stock of %d of the scenarios are reused from an earlier run on the same images; --fresh runs them again", n)
	}
	rows, err := verify.Run(ctx, v.Scenarios, options)
	if err != nil {
		return rows, err
	}
	if err := kept.keep(v.Scenarios, rows); err != nil {
		b.Progress.Note("stock's results cannot be kept for the next run: %v", err)
	}
	return rows, nil
}

func newStockResults(dir string, prepared Prepared) (stockResults, error) {
	self := sha256.New()
	err := errors.Join(copyExecutable(self), os.MkdirAll(dir, 0o777))
	return stockResults{dir, prepared, fmt.Sprintf("%x", self.Sum(nil))}, err
}

func (r stockResults) file(s scenario.Scenario) string {
	key := sha256.New()
	fmt.Fprintln(key, r.self, build.Host, r.prepared.Etcd, s.Name, s.Kind, s.SHA256, s.Tools)
	for _, image := range r.prepared.Stock.Images {
		if c, _ := r.prepared.Stock.Component(image.Component); c.Describe().Role == upstream.RoleControlPlane || s.Cloud != "" && c.Cloud == s.Cloud {
			fmt.Fprintln(key, image.Component, image.Digest)
		}
	}
	return filepath.Join(r.dir, fmt.Sprintf("%x.json", key.Sum(nil)))
}

// find gives the kept results by scenario. One that cannot be read is simply run again.
func (r stockResults) find(all []scenario.Scenario) map[string]verify.Outcome {
	found := map[string]verify.Outcome{}
	for _, s := range all {
		var kept stockResult
		if text, err := os.ReadFile(r.file(s)); err == nil && json.Unmarshal(text, &kept) == nil && kept.Format == stockResultFormat && !kept.Time.IsZero() {
			kept.Outcome.Reused = kept.Time
			found[s.Name] = kept.Outcome
		}
	}
	return found
}

// keep stores stock's side of each row that came out as expected. After any other, a failure on stock may have been the
// machine's, so nothing is kept, and an older result is dropped.
func (r stockResults) keep(all []scenario.Scenario, rows []verify.Row) (err error) {
	for i, s := range all {
		switch verdict, _ := rows[i].Judge(); {
		case s.Kind == scenario.Comparison, rows[i].Stock.Skipped:
		case verdict != verify.OK:
			err = errors.Join(err, os.RemoveAll(r.file(s)))
		case rows[i].Stock.Reused.IsZero():
			text, failure := json.Marshal(stockResult{stockResultFormat, time.Now().UTC(), rows[i].Stock})
			if failure == nil {
				failure = renameio.WriteFile(r.file(s), text, 0o666, renameio.WithTempDir(r.dir))
			}
			err = errors.Join(err, failure)
		}
	}
	return err
}
