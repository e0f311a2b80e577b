package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"sigs.k8s.io/yaml"
)

var standIn = project{root: "../../..", mainPackage: "./deploy/internal/release/testdata/standin", versionVariable: "main.release", version: "v1.2.3"}

// must ends the test with a panic on an error, which keeps chains of calls readable.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheImageIsStaticAndNonRootOnEachPlatform(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	ref, dir := server.Listener.Addr().String()+"/team/stencil:test", t.TempDir()

	if err := standIn.image(t.Context(), imagePlatforms, dir, ref); err != nil {
		t.Fatal(err)
	}

	tag := must(name.NewTag(ref))
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image := must(remote.Image(tag, remote.WithPlatform(oci.Platform{OS: "linux", Architecture: arch})))
		if err := validate.Image(image); err != nil {
			t.Error(err)
		}
		config := must(image.ConfigFile()).Config
		files := tar.NewReader(mutate.Extract(image))
		if header := must(files.Next()); "/"+header.Name != config.Entrypoint[0] || header.Mode != 0o755 || config.User != "65532:65532" {
			t.Errorf("%s: runs %v as %s, and has %s with mode %o", arch, config.Entrypoint, config.User, header.Name, header.Mode)
		}
		program := must(elf.NewFile(bytes.NewReader(must(io.ReadAll(files)))))
		if program.Machine != machine || program.Section(".interp") != nil {
			t.Errorf("%s: the program is for %s, or needs a dynamic loader", arch, program.Machine)
		}
	}
	written := must(must(layout.ImageIndexFromPath(dir)).IndexManifest()).Manifests[0].Digest
	if pushed := must(remote.Head(tag)).Digest; written != pushed {
		t.Errorf("wrote %s and pushed %s", written, pushed)
	}
}

func TestAReleaseIsCompleteAndItsPartsAgree(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs tar")
	}
	dir := t.TempDir()
	if err := standIn.release(t.Context(), []platform{{runtime.GOOS, runtime.GOARCH}}, dir); err != nil {
		t.Fatal(err)
	}
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	base := "stencil_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH

	var want string
	for _, file := range []string{"stencil-1.2.3.tgz", "stencil.yaml", base + ".cdx.json", base + ".tar.gz"} {
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256(read(file)), file)
	}
	if diff := cmp.Diff(want, string(read("checksums.txt"))); diff != "" {
		t.Error(diff)
	}

	var krew struct {
		Spec struct {
			Platforms []struct{ URI, SHA256, Bin string }
		}
	}
	if err := yaml.Unmarshal(read("stencil.yaml"), &krew); err != nil {
		t.Fatal(err)
	}
	plugin, unpacked := krew.Spec.Platforms[0], t.TempDir()
	archive := filepath.Base(plugin.URI)
	if !strings.Contains(want, plugin.SHA256+"  "+archive) {
		t.Errorf("Krew would refuse %+v", plugin)
	}
	must(exec.Command("tar", "-xzf", filepath.Join(dir, archive), "-C", unpacked).Output())
	if version := must(exec.Command(filepath.Join(unpacked, plugin.Bin)).CombinedOutput()); string(version) != "v1.2.3" {
		t.Errorf("the program says that it is %q", version)
	}

	var materials bill
	if err := json.Unmarshal(read(base+".cdx.json"), &materials); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(materials.Components, func(c component) bool {
		return strings.HasPrefix(c.PURL, "pkg:golang/github.com/inconshreveable/mousetrap@v1.")
	}) {
		t.Errorf("the SBOM lacks the program's dependency: %+v", materials)
	}
}

func TestBadArgumentsAreRefusedBeforeAnyBuild(t *testing.T) {
	for _, tc := range []struct{ job, version, push, want string }{
		{"release", "", "", "VERSION must look like v1.2.3"},
		{"release", "1.2.3", "", "VERSION must look like v1.2.3"},
		{"image", "v1 -X a=b", "", "VERSION must look like v1.2.3"},
		{"image", "", "stencil", "IMAGE must be REGISTRY/REPOSITORY:TAG"},
	} {
		if err := run(tc.job, options{version: tc.version, push: tc.push}); err == nil || !strings.HasPrefix(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
