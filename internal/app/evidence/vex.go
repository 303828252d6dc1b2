package evidence

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/stage/audit"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vex"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// RecordVEX works out each image's OpenVEX document from its evidence, and stores it in place of the last.
// An image gets none if no patch of it names an advisory, and it has neither an audit nor an earlier document.
func (r Recorder) RecordVEX(ctx context.Context) error {
	return r.eachImage(func(image images.Signed, about attest.Image) error {
		origin, err := image.Origin()
		if err != nil {
			return err
		}
		e, err := readAs(ctx, image, r.Key.PublicKey, origin)
		claims := audit.ClaimsOf(origin.Patches)
		if err != nil || len(claims) == 0 && e.Audit == nil && e.VEX == nil {
			return err
		}
		for i := range claims {
			claims[i].Proven, claims[i].Note = e.proves(r.Release, claims[i])
		}
		var report audit.Report
		if e.Audit != nil {
			report = e.Audit.Patched
		} else if len(claims) == 0 { // only a newer document takes the place of one that has been pushed
			for _, s := range e.VEX.Statements {
				claims = append(claims, audit.Claim{Advisory: s.Vulnerability.Name, Note: "No patch says any longer that it fixes this."})
			}
		}
		subject := audit.SubjectOf(about)
		if subject.Modules, err = audit.Modules(image); err != nil {
			return err
		}
		document := vex.New(vex.Statements(subject, report, claims), time.Now())
		return r.store(ctx, "vex-"+image.Component, attest.VEXType, document, []attest.Image{about}, image.Digest)
	})
}

// proves reports whether each patch that makes the claim has been shown to be needed and to work.
func (e Evidence) proves(release images.Release, claim audit.Claim) (proven bool, note string) {
	if len(e.Failures()) > 0 {
		return false, "A patch says that it fixes this, but the image has failed a test."
	}
	c, _ := release.Component(e.Component) // reading the release has checked it
	var notes []string
	for _, p := range release.Patches {
		if !slices.Contains(claim.Patches, p.Name) {
			continue
		}
		// Stock lacks every patch, so a proof that another patch names too does not show which of them is the cure.
		p.Proofs = slices.DeleteFunc(slices.Clone(p.Proofs), func(proof string) bool {
			return slices.ContainsFunc(release.Patches, func(other patches.Patch) bool {
				return !slices.Contains(claim.Patches, other.Name) && slices.Contains(other.Proofs, proof)
			})
		})
		var shownBy []string
		for _, proofs := range e.Proofs {
			for _, result := range proofs.Results {
				if result.Shows(c.Source, p) && (result.Kind != scenario.Proof || slices.Contains(result.Ran, e.Component)) {
					shownBy = append(shownBy, result.Scenario)
				}
			}
		}
		if len(shownBy) == 0 {
			return false, fmt.Sprintf("The patch %s says that it fixes this. No proof or test of its own has yet failed without it, and passed with it and the later patches.", p.Name)
		}
		notes = append(notes, fmt.Sprintf("The patch %s fixes this: %s failed without it and passed with it.", p.Name, shownBy[0]))
		if p.OffSwitch != "" {
			notes = append(notes, "It does not while it is turned off with "+p.OffSwitch+".")
		}
	}
	return len(notes) > 0, strings.Join(notes, " ")
}

// Claims lists the advisories that the image's patches say they fix. One is proven if the signed VEX document says so.
func (i Image) Claims() []audit.Claim {
	claims := audit.ClaimsOf(i.Patches)
	if i.Evidence.VEX == nil || len(i.Evidence.Failures()) > 0 {
		return claims
	}
	for k, claim := range claims {
		for _, s := range i.Evidence.VEX.Statements {
			if s.Vulnerability.Name == claim.Advisory {
				claims[k].Proven, claims[k].Note = s.Status == vex.Fixed, s.Notes
			}
		}
	}
	return claims
}
