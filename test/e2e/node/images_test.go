package node

import (
	"context"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// No image can be pulled here, so these are made from the machine's own files.
const (
	idleImage         = "example.com/idle:test"
	stencilRepository = "example.com/stencil"
	releasedTag       = "released"
	currentTag        = "current"
)

func importImages(t *testing.T) {
	harness.Eventually(t, "containerd answers", func(ctx context.Context) error { return sandbox.Command(ctx, "ctr", "version").Run() })
	importImage(t, idleImage, "/bin/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 1d & wait")
	importImage(t, stencilRepository+":"+currentTag, harness.Build(t).Stencil)
	importImage(t, stencilRepository+":"+releasedTag, filepath.Join(*released, "bin", "stencil"))
}

// library matches a path in the output of ldd.
var library = regexp.MustCompile(`\s/\S+`)

// importImage gives containerd an image that runs the program with these
// arguments. "make image" would compile Kubernetes again, without cgo.
func importImage(t *testing.T, reference, program string, args ...string) {
	layerFile, imageFile := filepath.Join(t.TempDir(), "layer.tar"), filepath.Join(t.TempDir(), "image.tar")
	tar := []string{"--create", "--dereference", "--file", layerFile, "--directory", filepath.Dir(program), filepath.Base(program)}
	// ldd fails on a static program, which needs no library.
	for _, path := range library.FindAllString(harness.Run(t, sandbox.Command(t.Context(), "ldd", program)).Stdout, -1) {
		tar = append(tar, strings.TrimSpace(path))
	}
	harness.Run(t, sandbox.Command(t.Context(), "tar", tar...)).Must(t)

	layer, err := tarball.LayerFromFile(layerFile)
	must(t, err)
	image, err := mutate.ConfigFile(empty.Image, &oci.ConfigFile{
		OS: runtime.GOOS, Architecture: runtime.GOARCH, RootFS: oci.RootFS{Type: "layers"},
		Config: oci.Config{Entrypoint: append([]string{"/" + filepath.Base(program)}, args...), User: "65532:65532"},
	})
	must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	must(t, err)
	tag, err := name.NewTag(reference)
	must(t, err)
	must(t, tarball.WriteToFile(imageFile, tag, image))
	harness.Run(t, sandbox.Command(t.Context(), "ctr", "--namespace=k8s.io", "images", "import", "--snapshotter=native", imageFile)).Must(t)
}
