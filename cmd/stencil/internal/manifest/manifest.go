// Package manifest reads Kubernetes objects as kubectl does: YAML or JSON,
// alone or in lists, from files, folders or standard input.
//
// Nothing is ignored in silence. Kinds that were not asked for are counted, and
// any other fault is an error that names the file, the document and the field.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/document"
)

const (
	maxFileMiB = 256
	// maxObjects bounds those that are kept of all files, since a small one takes 30 times its size.
	maxObjects = 500_000
)

// Object is an object with its API defaults applied, and where it was found.
type Object struct {
	client.Object
	File string
	// Source reads as "jobs.yaml: document 2", or "all.json: document 1: item 7".
	Source string

	// unsized is set if spec.replicas is only the default.
	unsized bool
}

// Foreign is a skipped object of a custom kind that has containers, and so may stand for pods.
type Foreign struct {
	Kind   schema.GroupKind
	Source string
}

// Set is all that was read.
type Set struct {
	// Objects are in the order of the input.
	Objects []Object
	// Skipped counts the other objects by kind.
	Skipped map[string]int
	Foreign []Foreign
	// Empty names the paths that held nothing but empty documents.
	Empty []string
}

// Read reads the objects of the given kinds. A path is a file, "-" for stdin, or
// a folder, whose YAML and JSON files are read at any depth unless hidden.
func Read(paths []string, stdin io.Reader, kinds ...schema.GroupVersionKind) (*Set, error) {
	return ReadTrimmed(paths, stdin, func(object client.Object) client.Object { return object }, kinds...)
}

// ReadTrimmed is Read, but keeps only what trim returns for each object as it is read.
func ReadTrimmed(paths []string, stdin io.Reader, trim func(client.Object) client.Object, kinds ...schema.GroupVersionKind) (*Set, error) {
	d := decoder{kinds: kinds, trim: trim, set: &Set{Skipped: map[string]int{}}}
	for _, path := range paths {
		var err error
		before := d.filled
		if path == "-" {
			path = "standard input"
			err = d.stream(path, stdin)
		} else {
			err = d.path(path)
		}
		if err != nil {
			return nil, err
		}
		if d.filled == before {
			d.set.Empty = append(d.set.Empty, path)
		}
	}
	return d.set, nil
}

func (d *decoder) path(path string) error {
	files, err := filesAt(path)
	if err != nil {
		return inFile(path, err)
	}
	for _, name := range files {
		if err := d.file(name); err != nil {
			return err
		}
	}
	return nil
}

func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, reason(err))
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = errors.New("the folder has no .yaml, .yml or .json file")
	}
	return files, err
}

func (d *decoder) file(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return inFile(name, err)
	}
	defer f.Close()
	return d.stream(name, f)
}

func (d *decoder) stream(name string, r io.Reader) error {
	text, err := document.ReadText(r, maxFileMiB)
	if err != nil {
		return inFile(name, err)
	}
	d.current = name
	number := 0
	for doc, err := range document.All(text) {
		number++
		source := fmt.Sprintf("%s: document %d", name, number)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		if err := d.object(source, doc, schema.GroupVersionKind{}); err != nil {
			return err
		}
	}
	return nil
}

func inFile(name string, err error) error { return fmt.Errorf("%s: %w", name, reason(err)) }

// reason drops the operation and the path from a file system's error.
func reason(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
