package rollout

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/pack"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

const toolModule = "github.com/kubecarry/kubecarry"

// AgentVersion is the version under which a kubecarry program is its own agent. A tag is never moved, so a program whose
// version does not say what it was built from goes by its hash.
func AgentVersion(program string) (string, error) {
	info, err := buildinfo.ReadFile(program)
	if err != nil || info.Main.Path != toolModule {
		return "", errors.Join(fmt.Errorf("%s is not a kubecarry program", program), err)
	}
	if version := info.Main.Version; strings.HasPrefix(version, "v") && !strings.HasSuffix(version, "+dirty") {
		return version, nil
	}
	content, err := os.ReadFile(program)
	return "devel-" + pack.DigestOf(content).Hex[:12], err
}

// PushAgent makes an image of kubecarry programs, one for each architecture, and signs and pushes it.
func PushAgent(ctx context.Context, registry images.Registry, prefix images.Prefix, programs []string, key sign.Key) (images.Pushed, error) {
	about, inputs := attest.Image{Component: AgentComponent}, attest.Inputs{}
	var executables []attest.Executable
	for _, program := range programs {
		version, err := AgentVersion(program)
		if err != nil {
			return images.Pushed{}, err
		}
		platform, toolchain, err := checkProgram(program)
		switch {
		case err != nil:
			return images.Pushed{}, err
		case slices.Contains(inputs.Platforms, platform):
			return images.Pushed{}, fmt.Errorf("two of the programs are for %s", platform)
		case about.Version == "":
			about.Version, inputs.Tool, inputs.Toolchain = version, version, toolchain
		case version != about.Version && strings.HasPrefix(version, "v"):
			return images.Pushed{}, fmt.Errorf("%s is kubecarry %s, but %s is %s", program, version, programs[0], about.Version)
		}
		inputs.Platforms = append(inputs.Platforms, platform)
		executables = append(executables, attest.Executable{Name: "/usr/local/bin/kubecarry", Binary: build.Binary{
			Platform: platform, Path: program, Tree: patches.Applied{Tree: &upstream.Tree{Source: upstream.Source{Date: time.Unix(0, 0).UTC()}}},
		}})
	}
	registry.Progress.Stage("packing %s %s", about.Component, about.Version)
	index, err := pack.Programs(about.Component, about.Version, executables)
	if err != nil {
		return images.Pushed{}, err
	}
	if about.Digests, err = images.Digests(index); err != nil {
		return images.Pushed{}, err
	}
	sbom, err1 := attest.SBOM(about, executables, inputs.Tool)
	provenance, err2 := attest.Provenance(about, inputs)
	if err := errors.Join(err1, err2); err != nil {
		return images.Pushed{}, err
	}
	signed, err := images.Sign(ctx, index, about, []attest.Statement{sbom, provenance}, key)
	if err != nil {
		return images.Pushed{}, err
	}
	dir, err := os.MkdirTemp("", "kubecarry-agent-")
	if err != nil {
		return images.Pushed{}, err
	}
	defer os.RemoveAll(dir)
	release := images.Release{Dir: dir, Version: about.Version, Images: []images.Reference{{Component: about.Component, Tag: signed.Tag, Digest: signed.Digest.String()}}}
	if err := errors.Join(signed.Write(release.ImageDir(about.Component)), os.WriteFile(filepath.Join(dir, images.PublicKeyFile), key.PEM, 0o600)); err != nil {
		return images.Pushed{}, err
	}
	pushed, err := registry.Push(ctx, release, prefix)
	if taken, is := errors.AsType[*images.TagTakenError](err); is {
		return images.Pushed{}, fmt.Errorf("%s already names another build of this kubecarry, or one for other architectures, and a tag is never moved\n"+
			"Use that image, or push under another prefix and name the result with --agent-image.", taken.Tag)
	}
	if err != nil {
		return images.Pushed{}, err
	}
	return pushed[0], nil
}

// checkProgram refuses one that could not start in an image that holds nothing else.
func checkProgram(program string) (platform build.Platform, toolchain string, err error) {
	const way = "\nGive --program the kubecarry from a Linux release archive, or build one with CGO_ENABLED=0 GOOS=linux."
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return "", "", err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" {
		return "", "", fmt.Errorf("%s is for %s, and nodes run Linux"+way, program, settings["GOOS"])
	}
	file, err := elf.Open(program)
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", "", fmt.Errorf("%s needs this machine's C library"+way, program)
	}
	return build.Platform("linux/" + settings["GOARCH"]), info.GoVersion, nil
}
