// Package manifest reads Kubernetes objects from files as people save them. It keeps the line of every
// field and remembers which have been read, so that a caller can report the others.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxBytes limits all the input together, and also what its YAML aliases expand to.
const MaxBytes = 64 << 20

// Input says what to read.
type Input struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	// Recursive includes the folders within a folder.
	Recursive bool
	Stdin     io.Reader
}

// Read returns the objects of the input in order, with every list replaced by its items. Its errors
// quote no value, since the input may hold Secrets.
func Read(in Input) ([]*Object, error) {
	r := &reader{bytesLeft: MaxBytes, aliasesLeft: MaxBytes}
	for _, path := range in.Paths {
		if err := r.readPath(path, in); err != nil {
			return nil, errors.New(printable(err.Error()))
		}
	}
	return r.objects, nil
}

type reader struct {
	// bytesLeft and aliasesLeft count down from MaxBytes.
	bytesLeft, aliasesLeft int64
	objects                []*Object
	// file is the one being read.
	file string
}

func (r *reader) readPath(path string, in Input) error {
	if path == "-" {
		return r.readStream("<stdin>", in.Stdin)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil && strings.Contains(path, "://"):
		return errors.New("a URL cannot be read: download the file, or pipe it to -f -")
	case err != nil:
		return err
	case !info.IsDir():
		return r.readFile(path)
	}

	files, err := manifestsIn(path, in.Recursive)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case len(files) == 0 && !in.Recursive:
		return fmt.Errorf("%s has no .yaml, .yml or .json file: add -R to read the folders within it", path)
	case len(files) == 0:
		return fmt.Errorf("%s has no .yaml, .yml or .json file", path)
	}
	for _, file := range files {
		if err := r.readFile(file); err != nil {
			return err
		}
	}
	return nil
}

// manifestsIn skips hidden names, such as .git and the ._ files that macOS leaves in archives.
func manifestsIn(dir string, recursive bool) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		switch hidden := strings.HasPrefix(entry.Name(), "."); {
		case entry.IsDir() && (hidden || !recursive):
			return fs.SkipDir
		case !entry.IsDir() && !hidden && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(dir, name))
		}
		return nil
	})
	return files, err
}

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.readStream(path, file)
}

func (r *reader) readStream(file string, stream io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(stream, r.bytesLeft+1))
	if err != nil {
		return err
	}
	if r.bytesLeft -= int64(len(data)); r.bytesLeft < 0 {
		return fmt.Errorf("%s takes the input past the limit of %d MiB: export only the kinds that convert, or import it in parts", file, MaxBytes>>20)
	}
	r.file = file
	text, err := r.decodeText(data)
	if err != nil {
		return err
	}
	if text, err = r.parseJSON(text); err != nil {
		return err
	}
	return r.parseYAML(text)
}

// collect adds the objects in v. The items of a typed list may leave their apiVersion and kind to it.
func (r *reader) collect(v *Value, apiVersion, kind string) error {
	switch v.shape {
	case null:
		return nil
	case scalar:
		return r.errorAt(v.line, "this is plain text, not a Kubernetes object: save objects with kubectl get -o yaml")
	case list:
		for _, item := range v.children {
			if err := r.collect(item, apiVersion, kind); err != nil {
				return err
			}
		}
		return nil
	}
	if len(v.children) == 0 {
		return nil
	}

	apiVersion = cmp.Or(v.textAt("apiVersion"), apiVersion)
	kind = cmp.Or(v.textAt("kind"), kind)
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && v.child("items") != nil {
		if v.child("metadata").textAt("continue") != "" {
			return r.errorAt(v.line, "this list is one page of a longer one: save it with kubectl get -o yaml")
		}
		if itemKind == "" {
			apiVersion = ""
		}
		return r.collect(v.child("items"), apiVersion, itemKind)
	}
	switch {
	case kind == "":
		return r.errorAt(v.line, "this is not a Kubernetes object: it has no kind")
	case apiVersion == "":
		return r.errorAt(v.line, "this is not a Kubernetes object: it has no apiVersion")
	}
	r.objects = append(r.objects, newObject(r.file, v, apiVersion, kind))
	return nil
}

// errorAt describes a fault in the file that is being read.
func (r *reader) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", r.file, line, fmt.Sprintf(format, args...))
}
