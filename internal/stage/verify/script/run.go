package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

func (s script) run(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	plane, err := env.Start(ctx, s.plane)
	if err != nil {
		return scenario.Result{}, err
	}
	config, err := kubeconfigOf(plane)
	if err != nil {
		return scenario.Result{}, err
	}
	return s.execute(ctx, config, env.Binary(Kubectl), env.Logs())
}

// kubeconfigOf is the administrator's, with a context for each API server: apiserver-1 and so on.
func kubeconfigOf(plane *controlplane.Plane) ([]byte, error) {
	config := clientcmdapi.NewConfig()
	for i, server := range plane.RESTConfigs() {
		name := fmt.Sprint("apiserver-", i+1)
		config.Clusters[name] = &clientcmdapi.Cluster{Server: server.Host, CertificateAuthorityData: server.CAData}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: server.CertData, ClientKeyData: server.KeyData}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		config.CurrentContext = cmp.Or(config.CurrentContext, name)
	}
	return clientcmd.Write(*config)
}

// execute runs the script in a folder of its own. No path that it sees names its side, and nothing in its environment
// leads to the user's clusters.
func (s script) execute(ctx context.Context, kubeconfig []byte, kubectl, logs string) (result scenario.Result, err error) {
	dir, err := os.MkdirTemp("", "kubecarry-scenario-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(dir)
	bin, home, file := filepath.Join(dir, "bin"), filepath.Join(dir, "home"), filepath.Join(dir, "script", s.file)
	if err := errors.Join(
		os.Mkdir(bin, 0o700), os.Mkdir(home, 0o700), os.Mkdir(filepath.Dir(file), 0o700), os.MkdirAll(logs, 0o755),
		os.WriteFile(file, s.text, 0o600), os.WriteFile(filepath.Join(dir, "kubeconfig"), kubeconfig, 0o600), os.Symlink(kubectl, filepath.Join(bin, "kubectl")),
	); err != nil {
		return result, err
	}

	var stdout, stderr tail
	cmd := child.Command(ctx, s.interpreter[0], append(s.interpreter[1:len(s.interpreter):len(s.interpreter)], file)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, &stdout, &stderr
	cmd.WaitDelay = time.Second // for what it leaves running with its output open
	cmd.Env = []string{
		"KUBECONFIG=" + filepath.Join(dir, "kubeconfig"), "PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + home, "TMPDIR=" + home, "LANG=C.UTF-8",
	}
	if err := cmd.Start(); err != nil {
		return result, fmt.Errorf("cannot start the program that its first line names: %w", err)
	}
	ended := cmd.Wait()
	_ = cmd.Cancel() // ends the rest of its process group, if there is any
	if err := errors.Join(os.WriteFile(filepath.Join(logs, "stdout.log"), stdout, 0o644), os.WriteFile(filepath.Join(logs, "stderr.log"), stderr, 0o644)); err != nil {
		return result, err
	}
	if code := cmd.ProcessState.ExitCode(); code == 0 && (ended == nil || errors.Is(ended, exec.ErrWaitDelay)) || code == 1 {
		return scenario.Result{Passed: code == 0, Measured: stdout.lastLine()}, nil
	}
	return result, fmt.Errorf("the script ended with %w: %s", ended, cmp.Or(stderr.lastLine(), stdout.lastLine(), "it printed nothing"))
}

// tail keeps the end of a script's output, however much that is.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4 << 20
	if *t = append(*t, p...); len(*t) > 2*kept {
		*t = append((*t)[:0], (*t)[len(*t)-kept:]...)
	}
	return len(p), nil
}

// lastLine is short enough for a table, and for evidence.
func (t *tail) lastLine() string {
	text := strings.TrimSpace(string(*t))
	return fmt.Sprintf("%.200s", strings.ToValidUTF8(strings.TrimSpace(text[strings.LastIndex(text, "\n")+1:]), "?"))
}
