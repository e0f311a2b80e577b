package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// release writes to dir an archive and an SBOM for each platform, the chart, the
// Krew manifest, and the checksums of them all.
func (p project) release(ctx context.Context, platforms []platform, dir string) error {
	if err := p.checkVersion(); err != nil {
		return err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := renew(dir); err != nil {
		return err
	}
	krew := fmt.Sprintf(krewHeader, p.version, homepage)
	for _, target := range platforms {
		name, sum, err := p.writeArchive(ctx, target, dir)
		if err != nil {
			return err
		}
		krew += fmt.Sprintf(krewPlatform, target.os, target.arch, homepage+"/releases/download/"+p.version+"/"+name, sum, target.programName())
	}
	if err := os.WriteFile(filepath.Join(dir, "stencil.yaml"), []byte(krew), 0o644); err != nil {
		return err
	}
	helm := p.goCommand(ctx, "run", "helm.sh/helm/v4/cmd/helm", "package", "deploy/chart", "--destination", dir,
		"--version", strings.TrimPrefix(p.version, "v"), "--app-version", p.version)
	if err := helm.Run(); err != nil {
		return fmt.Errorf("packaging the chart: %w", err)
	}
	if err := writeChecksums(dir); err != nil {
		return err
	}
	log.Printf("Wrote the release to %s.", dir)
	return nil
}

const krewHeader = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: stencil
spec:
  version: %s
  homepage: %s
  shortDescription: Manage and watch the Stencil scheduler
  description: Routes namespaces to the Stencil scheduler, and streams its placements and waits.
  platforms:
`

const krewPlatform = `    - selector:
        matchLabels: {os: %s, arch: %s}
      uri: %s
      sha256: "%x"
      bin: %s
`

func (p project) writeArchive(ctx context.Context, target platform, dir string) (name string, sum [sha256.Size]byte, err error) {
	program, err := p.build(ctx, target)
	if err != nil {
		return "", sum, err
	}
	archive, err := p.archive(target, program, "LICENSE")
	if err != nil {
		return "", sum, err
	}
	materials, err := sbom(program, p.version)
	if err != nil {
		return "", sum, err
	}
	base := strings.Join([]string{"stencil", p.version, target.os, target.arch}, "_")
	return base + ".tar.gz", sha256.Sum256(archive), errors.Join(
		os.WriteFile(filepath.Join(dir, base+".tar.gz"), archive, 0o644),
		os.WriteFile(filepath.Join(dir, base+".cdx.json"), materials, 0o644),
	)
}

// writeChecksums lists dir's files as "sha256sum --check" reads them.
func writeChecksums(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var list []byte
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(content), file.Name())
	}
	return os.WriteFile(filepath.Join(dir, "checksums.txt"), list, 0o644)
}
