package evidence

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/audit"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vex"
)

// Audit is the predicate of AuditType: the advisories that match one image, and those that match stock.
// It credits no patch, since the patches' evidence may change.
type Audit struct {
	Format  int          `json:"format"`
	Time    time.Time    `json:"time"`
	Patched audit.Report `json:"patched"`
	Stock   audit.Report `json:"stock"`
}

// RecordAudit stores each image's part of the reports, in place of its last audit.
func (r Recorder) RecordAudit(ctx context.Context, patched, stock audit.Report) error {
	return r.eachImage(func(image images.Signed, subject attest.Image) error {
		predicate := Audit{evidenceFormat, time.Now().UTC(), patched.Of(image.Component), stock.Of(image.Component)}
		return r.store(ctx, "audit-"+image.Component, AuditType, predicate, []attest.Image{subject}, image.Digest)
	})
}

// eachImage gives work each of the release's images, and the subject that names it on all of its platforms.
func (r Recorder) eachImage(work func(images.Signed, attest.Image) error) error {
	all, err := r.Release.Open()
	if err != nil {
		return err
	}
	for _, image := range all {
		digests, err := images.Digests(image.Index)
		if err == nil {
			err = work(image, attest.Image{Component: image.Component, Digests: digests})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readAudit adds the key's newest audit and VEX document.
func (e *Evidence) readAudit(ctx context.Context, image images.Signed, key sign.PublicKey) error {
	audits, err := predicates[Audit](ctx, key, AuditType, image)
	if err != nil {
		return err
	}
	if len(audits) > 0 {
		e.Audit = new(slices.MaxFunc(audits, func(a, b Audit) int { return a.Time.Compare(b.Time) }))
	}
	statements, err := image.Attested(ctx, key, attest.VEXType)
	for _, statement := range statements {
		var document vex.Document
		// The key's owner may have attached a document from another tool, which need not be one that we can read.
		if json.Unmarshal(statement.Predicate, &document) == nil && document.Tooling == attest.VEXTooling && (e.VEX == nil || !document.Timestamp.Before(e.VEX.Timestamp)) {
			e.VEX = &document
		}
	}
	return err
}

func (a Audit) summary() string {
	all, fixable := a.Patched.Count()
	return fmt.Sprintf("audit on %s: %d advisories match by version, and a newer version fixes %d of them, whether or not a patch does", a.Time.Format(time.DateOnly), all, fixable)
}
