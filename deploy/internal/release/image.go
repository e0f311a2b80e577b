package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// nonRoot is numeric so that the kubelet can verify runAsNonRoot.
const nonRoot = "65532:65532"

// image writes an image for all platforms to dir as an OCI layout, and pushes
// it if push names a place.
func (p project) image(ctx context.Context, platforms []platform, dir, push string) error {
	// Checked first, since the builds take minutes.
	tag, err := name.NewTag(push, name.StrictValidation)
	if push != "" && err != nil {
		return fmt.Errorf("IMAGE must be REGISTRY/REPOSITORY:TAG: %w", err)
	}
	if err := p.checkVersion(); p.version != "" && err != nil {
		return err
	}

	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, target := range platforms {
		image, err := p.imageFor(ctx, target)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: oci.Descriptor{Platform: &oci.Platform{OS: target.os, Architecture: target.arch}},
		})
	}
	if err := writeLayout(dir, index); err != nil || push == "" {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing to %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	log.Printf("Pushed %s@%s.", tag, digest)
	return nil
}

// imageFor returns an image with no base: the program needs no other file.
func (p project) imageFor(ctx context.Context, target platform) (oci.Image, error) {
	program, err := p.build(ctx, target)
	if err != nil {
		return nil, err
	}
	files, err := p.archive(target, program, "LICENSE")
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	labels := map[string]string{"org.opencontainers.image.source": homepage, "org.opencontainers.image.licenses": "Apache-2.0"}
	if p.version != "" {
		labels["org.opencontainers.image.version"] = p.version
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &oci.ConfigFile{
		OS: target.os, Architecture: target.arch,
		RootFS: oci.RootFS{Type: "layers"},
		Config: oci.Config{Entrypoint: []string{"/" + target.programName()}, User: nonRoot, Labels: labels},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func writeLayout(dir string, index oci.ImageIndex) error {
	if err := renew(dir); err != nil {
		return err
	}
	// A layout lists images by name, and the index is one image for several platforms.
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index})); err != nil {
		return err
	}
	log.Printf("Wrote the image to %s.", dir)
	return nil
}
