// Package vulndb reads advisories in the OSV format, from a folder, a zip file or a server.
package vulndb

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/semver"
)

// Public is the database that govulncheck uses by default, as one download.
const Public = "https://vuln.go.dev/vulndb.zip"

// MaxAge is how old a database may be without a warning. The public one changes every few days.
const MaxAge = 14 * 24 * time.Hour

// DB is the advisories about Go modules of one or more databases. It is never empty.
type DB struct {
	Origins []Origin

	advisories map[string]*Advisory
	byModule   map[string][]*Advisory
}

// Origin is one database.
type Origin struct {
	Name       string    `json:"name"`
	Date       time.Time `json:"date,omitzero"` // none if it does not say
	Advisories int       `json:"advisories"`
}

func (o Origin) String() string {
	date := "with no date"
	if !o.Date.IsZero() {
		date = "of " + o.Date.UTC().Format(time.DateOnly)
	}
	return fmt.Sprintf("%s, %s, with %d advisories", o.Name, date, o.Advisories)
}

// Warning says that the database is old, or is "".
func (o Origin) Warning(now time.Time) string {
	switch age := now.Sub(o.Date); {
	case o.Date.IsZero():
		return fmt.Sprintf("warning: %s has no date, so it may lack recent advisories", o.Name)
	case age > MaxAge:
		return fmt.Sprintf("warning: %s is %d days old, so it lacks the advisories since then", o.Name, age/(24*time.Hour))
	}
	return ""
}

// add takes in an advisory. If two have one ID, what either calls vulnerable is.
func (db *DB) add(a *Advisory) {
	affected := a.Affected
	if known := db.advisories[a.ID]; known != nil {
		known.Affected = append(known.Affected, affected...)
		known.Aliases = slices.Compact(slices.Sorted(slices.Values(append(known.Aliases, a.Aliases...))))
		a = known
	}
	db.advisories[a.ID] = a
	for _, one := range affected {
		if !slices.Contains(db.byModule[one.Module.Path], a) {
			db.byModule[one.Module.Path] = append(db.byModule[one.Module.Path], a)
		}
	}
}

// Advisory finds one by its ID, or is nil.
func (db *DB) Advisory(id string) *Advisory { return db.advisories[id] }

// About lists the advisories that name the module, whatever its version.
func (db *DB) About(module string) []*Advisory { return db.byModule[module] }

func (db *DB) affected(module string) (all []Affected) {
	for _, a := range db.byModule[module] {
		all = append(all, slices.DeleteFunc(slices.Clone(a.Affected), func(one Affected) bool { return one.Module.Path != module })...)
	}
	return all
}

// Clear reports whether the version has no advisory that a later version fixes. The version that fixes one advisory
// may be inside a range of another, so every advisory is asked.
func (db *DB) Clear(module, version string) bool { return len(db.Fixable(module, version)) == 0 }

// Fixable lists the IDs of the advisories that match the version, and that a later version fixes.
func (db *DB) Fixable(module, version string) (ids []string) {
	for _, advisory := range db.byModule[module] {
		if slices.ContainsFunc(advisory.Affected, func(a Affected) bool {
			_, fixable := a.judge(version)
			return fixable && a.Module.Path == module
		}) {
			ids = append(ids, advisory.ID)
		}
	}
	return ids
}

// Fixes lists the versions of a module that fix some advisory, in order.
func (db *DB) Fixes(module string) []string {
	fixes := map[string]bool{}
	for _, a := range db.affected(module) {
		for _, r := range a.Ranges {
			for _, e := range r.Events {
				if e.Fixed != "" {
					fixes[semver.Canonical(e.version())] = true
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(fixes), semver.Compare)
}
