package document

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// File is the text of a file.
type File struct {
	Name string
	Text []byte
}

// NameOf is how a message names a path.
func NameOf(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// Files reads a file, stdin for "-", or a folder's YAML and JSON files at any
// depth unless they are hidden. An error names its file.
func Files(path string, stdin io.Reader, limitMiB int64) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		if path == "-" {
			text, err := ReadText(stdin, limitMiB)
			yield(File{NameOf(path), text}, inFile(NameOf(path), err))
			return
		}
		names, err := filesAt(path)
		if err != nil {
			yield(File{}, inFile(path, err))
			return
		}
		for _, name := range names {
			text, err := ReadFile(name, limitMiB)
			if !yield(File{name, text}, inFile(name, err)) {
				return
			}
		}
	}
}

// ReadFile is ReadText for a path, which its error does not repeat.
func ReadFile(path string, limitMiB int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, reason(err)
	}
	defer f.Close()
	text, err := ReadText(f, limitMiB)
	return text, reason(err)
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

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, reason(err))
}

// reason drops the operation and the path from a file system's error.
func reason(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
