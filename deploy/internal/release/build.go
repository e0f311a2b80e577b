package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/mod/semver"
)

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

func (p platform) programName() string {
	if p.os == "windows" {
		return "stencil.exe"
	}
	return "stencil"
}

// project is the source to build.
type project struct {
	root, mainPackage string
	// versionVariable is set to version. If that is empty, the program reports
	// what Go recorded of the checkout.
	versionVariable, version string
	// trial builds for this machine with Go's default flags, so from the build cache.
	trial bool
}

func (p project) checkVersion() error {
	if p.version == "" || semver.Canonical(p.version) != p.version {
		return fmt.Errorf("VERSION must look like v1.2.3 or v1.2.3-rc.1, not %q", p.version)
	}
	return nil
}

// build returns a static program that has no trace of the building machine, unless it is a trial.
func (p project) build(ctx context.Context, target platform) ([]byte, error) {
	log.Printf("Building for %s.", target)
	dir, err := os.MkdirTemp("", "stencil-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	output := filepath.Join(dir, target.programName())
	cmd := p.goCommand(ctx, "build", "-trimpath="+strconv.FormatBool(!p.trial), "-ldflags=-s -w -X "+p.versionVariable+"="+p.version, "-o", output, p.mainPackage)
	if !p.trial {
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+target.os, "GOARCH="+target.arch)
	}
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("building for %s: %w", target, err)
	}
	return os.ReadFile(output)
}

func (p project) goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = p.root, os.Stderr
	return cmd
}

// renew leaves dir empty.
func renew(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o755)
}
