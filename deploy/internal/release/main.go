// Release builds what "make image" and "make release" promise, with Go alone.
// It runs in the root of the repository.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
)

const (
	module   = "github.com/stencil-scheduler/stencil"
	homepage = "https://" + module
)

var (
	imagePlatforms   = []platform{{"linux", "amd64"}, {"linux", "arm64"}}
	archivePlatforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}}
)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the version to stamp, as v1.2.3")
	push := flag.String("push", "", "the repository:tag to push the image to")
	flag.Parse()
	if err := run(flag.Arg(0), *version, *push); err != nil {
		log.Fatal("error: ", err)
	}
}

func run(job, version, push string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	p := project{
		root:            ".",
		mainPackage:     "./cmd/stencil",
		versionVariable: module + "/cmd/stencil/internal/version.release",
		version:         version,
	}
	switch job {
	case "image":
		return p.image(ctx, imagePlatforms, filepath.Join("dist", "image"), push)
	case "release":
		return p.release(ctx, archivePlatforms, filepath.Join("dist", "release"))
	case "":
		return errors.New("usage: release [-version V] [-push REF] image|release")
	}
	return fmt.Errorf("unknown job %q: want image or release", job)
}
