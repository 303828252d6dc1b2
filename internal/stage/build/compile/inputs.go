package compile

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/patches"
)

// Inputs names all that one program is compiled from, and nothing else of its tree.
type Inputs struct {
	Commit string
	env    []string
}

// CommitInputs stores the list of a program's inputs as the only commit of a small repository beside the tree.
// The go command takes a binary's revision and its module's version from git alone, so it is shown that repository.
func CommitInputs(ctx context.Context, tree patches.Applied, name, arch, list string) (Inputs, error) {
	repo := git.Repo{Dir: tree.Scratch("inputs." + name + "-" + arch), Date: tree.Source.Date}
	if err := errors.Join(
		os.RemoveAll(repo.Dir),
		os.Mkdir(repo.Dir, 0o777),
		os.WriteFile(filepath.Join(repo.Dir, "inputs.txt"), []byte(list), 0o666),
		os.WriteFile(filepath.Join(repo.Dir, "go.mod"), []byte("module "+tree.Source.Module+"\n"), 0o666),
	); err != nil {
		return Inputs{}, err
	}
	if err := repo.Import(ctx, "inputs", "The inputs of "+name); err != nil {
		return Inputs{}, err
	}
	if _, err := repo.Run(ctx, nil, "tag", tree.Source.Version); err != nil {
		return Inputs{}, err
	}
	commit, err := repo.Run(ctx, nil, "rev-parse", "HEAD")
	return Inputs{commit, []string{"GIT_DIR=" + repo.Path(), "GIT_WORK_TREE=" + repo.Dir}}, err
}
