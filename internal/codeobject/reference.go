package codeobject

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A reference is what a program has in place of bundles once its GPU code has moved to kpack archives.
type reference struct {
	Name  string   `msgpack:"kernel_name"`        // of the program, in the archives
	Paths []string `msgpack:"kpack_search_paths"` // from the program's folder
}

// anyTarget, in a reference's path, stands for the target of an archive.
const anyTarget = "@GFXARCH@"

// archiveReference returns nil for a program that has none.
func (f *elfFile) archiveReference() (*reference, error) {
	raw, err := f.named(".rocm_kpack_ref")
	if raw == nil {
		return nil, err
	}
	return parseReference(raw)
}

func parseReference(raw []byte) (*reference, error) {
	const maxSize = 64 << 10 // all that HIP reads
	ref := new(reference)
	if err := unmarshal(raw[:min(len(raw), maxSize)], ref); err != nil {
		return nil, malformed("its reference to kpack archives is damaged: %v", err)
	}
	if ref.Name == "" || len(ref.Paths) == 0 {
		return nil, malformed("its reference to kpack archives lacks a name or a path")
	}
	return ref, nil
}

// Gather takes the data of the file at a path. If that is a program or library whose GPU code is in kpack
// archives, it returns an archive of just that code, for all the targets that are installed. It returns any other
// data as it is. Like HIP, it obeys ROCM_KPACK_PATH and ROCM_KPACK_PATH_PREFIX.
func Gather(path string, data []byte) ([]byte, error) {
	f, err := openELF(data)
	if err != nil {
		return data, nil //nolint:nilerr // It is no program. Open says what is wrong with it, if anything.
	}
	ref, err := f.archiveReference()
	if ref == nil {
		return data, err
	}
	places, err := ref.places(path)
	if err != nil {
		return nil, err
	}
	archives, err := findArchives(places)
	if err != nil {
		return nil, err
	}
	if archives == nil {
		return nil, fmt.Errorf("%w: its GPU code is in kpack archives, and there are none at %q; install them, or name one in ROCM_KPACK_PATH",
			ErrNoTarget, places)
	}
	w := archiveWriter{bundles: map[string]map[string]archived{}}
	for _, archive := range archives {
		if err := ref.collect(&w, archive); err != nil {
			return nil, fmt.Errorf("its archive %q: %w", archive, err)
		}
	}
	if w.count == 0 {
		return nil, fmt.Errorf("%w: the archives %q have no code for %q", ErrNoTarget, archives, ref.Name)
	}
	return w.bytes()
}

// places lists where a program's archives may be, best first.
func (r *reference) places(program string) ([]string, error) {
	if override := os.Getenv("ROCM_KPACK_PATH"); override != "" {
		return filepath.SplitList(override), nil
	}
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	places := filepath.SplitList(os.Getenv("ROCM_KPACK_PATH_PREFIX"))
	for _, place := range r.Paths {
		if !filepath.IsAbs(place) {
			// Not Join: "link/.." is for the system to resolve.
			place = filepath.Dir(program) + string(filepath.Separator) + filepath.FromSlash(place)
		}
		places = append(places, place)
	}
	return places, nil
}

// findArchives lists the regular files at some places, each once.
func findArchives(places []string) ([]string, error) {
	var found []string
	for _, place := range places {
		paths, err := expandTarget(place)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			if err == nil && info.Mode().IsRegular() && !slices.Contains(found, path) {
				found = append(found, path)
			}
		}
	}
	return found, nil
}

// expandTarget gives a path for each target that has a file or folder at a place.
func expandTarget(place string) ([]string, error) {
	before, after, found := strings.Cut(place, anyTarget)
	if !found {
		return []string{place}, nil
	}
	folder, prefix := filepath.Split(before)
	suffix, _, _ := strings.Cut(filepath.ToSlash(after), "/")
	entries, err := os.ReadDir(folder + ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), prefix+"gfx") && strings.HasSuffix(e.Name(), suffix) {
			paths = append(paths, folder+e.Name()+after[len(suffix):])
		}
	}
	return paths, nil
}

// collect adds the program's code from one archive.
func (r *reference) collect(w *archiveWriter, path string) error {
	data, err := readWhole(path)
	if err != nil {
		return err
	}
	a, err := readArchive(data)
	if err != nil {
		return err
	}
	for _, name := range a.names() {
		if file, _ := splitBundleName(name); file != r.Name {
			continue
		}
		for _, e := range a[name] {
			if err := w.add(name, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadFile reads a regular file for [Open], and gathers its code if that is in archives.
func ReadFile(path string) ([]byte, error) {
	data, err := readWhole(path)
	if err != nil {
		return nil, err
	}
	return Gather(path, data)
}

func readWhole(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, malformed("it is not a regular file")
	case info.Size() > MaxFileSize:
		return nil, errTooLarge
	}
	return os.ReadFile(path)
}
