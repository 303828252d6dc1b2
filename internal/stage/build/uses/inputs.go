package uses

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/git"
)

// Runner stands for /go-runner among the names of components, which have no dot.
const Runner = "go.runner"

func (u *Uses) addInputs(pkg listed, dir string, by uint) {
	for _, name := range slices.Concat(pkg.GoFiles, pkg.InvalidGoFiles, pkg.SFiles, pkg.HFiles, pkg.SysoFiles, pkg.EmbedFiles) {
		u.Files[path.Join(dir, name)] |= by
	}
	u.Settings[fmt.Sprint("module ", pkg.Module)] |= by
	if pkg.Name == "main" {
		u.Settings["godebug "+pkg.DefaultGODEBUG] |= by
		u.Profiles[path.Join(dir, "default.pgo")] |= by
	}
}

// Inputs lists all that a component is compiled from, given the files of the tree. Two trees that give the same list
// give the same binary.
func (u Uses) Inputs(component string, files map[string]git.Entry) (string, error) {
	i := slices.Index(slices.Concat(u.Components, []string{Runner}), component)
	if i < 0 {
		return "", fmt.Errorf("%s is not a component of this source", component)
	}
	bit := uint(1) << i
	var lines []string
	for setting, by := range u.Settings {
		if by&bit != 0 {
			lines = append(lines, setting)
		}
	}
	read := map[string]git.Entry{}
	for name, by := range u.Profiles {
		if entry, found := files[name]; found && by&bit != 0 {
			read[name] = entry
		}
	}
	for name, by := range u.Files {
		if by&bit == 0 {
			continue
		}
		// What is read through a link may be any file of the tree.
		if read[name] = files[name]; files[name].ID == "" || files[name].Mode == git.Link {
			read = files
			break
		}
	}
	for name, entry := range read {
		lines = append(lines, fmt.Sprintf("file %q %s", name, entry.ID))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n") + "\n", nil
}
