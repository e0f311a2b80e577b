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
	"runtime"
)

const (
	module   = "github.com/stencil-scheduler/stencil"
	homepage = "https://" + module
)

var (
	imagePlatforms   = []platform{{"linux", "amd64"}, {"linux", "arm64"}}
	archivePlatforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}}
)

type options struct {
	version, push, dist string
	trial               bool
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.version, "version", "", "the version to stamp, as v1.2.3")
	flag.StringVar(&o.push, "push", "", "the repository:tag to push the image to")
	flag.StringVar(&o.dist, "dist", "dist", "the directory to write under")
	flag.BoolVar(&o.trial, "trial", false, "make a release for this machine alone, with Go's default flags: quick, and not for publishing")
	flag.Parse()
	if err := run(flag.Arg(0), o); err != nil {
		log.Fatal("error: ", err)
	}
}

func run(job string, o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	p := project{
		root:            ".",
		mainPackage:     "./cmd/stencil",
		versionVariable: module + "/cmd/stencil/internal/version.release",
		version:         o.version,
	}
	switch job {
	case "image":
		return p.image(ctx, imagePlatforms, filepath.Join(o.dist, "image"), o.push)
	case "release":
		platforms := archivePlatforms
		if p.trial = o.trial; o.trial {
			platforms = []platform{{runtime.GOOS, runtime.GOARCH}}
		}
		return p.release(ctx, platforms, filepath.Join(o.dist, "release"))
	case "":
		return errors.New("usage: release [-version V] [-push REF] [-dist DIR] [-trial] image|release")
	}
	return fmt.Errorf("unknown job %q: want image or release", job)
}
