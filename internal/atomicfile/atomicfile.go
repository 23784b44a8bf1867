// Package atomicfile writes a set of files so that a failure leaves those that exist as they were.
package atomicfile

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is a path and its new contents.
type File struct {
	Path string
	Data []byte
}

// A draft is a file's new contents beside the old ones. A device or a pipe, such as /dev/stdout, has none.
type draft struct {
	File
	temporary string
}

// WriteAll writes every file in full beside its place, and only then moves them all there. It follows
// symbolic links and keeps permissions.
func WriteAll(files ...File) error {
	var drafts []draft
	defer func() { discard(drafts) }()
	for _, file := range files {
		d, err := prepare(file)
		if drafts = append(drafts, d); err != nil {
			return err
		}
	}
	for _, d := range drafts {
		if d.temporary == "" {
			if err := os.WriteFile(d.Path, d.Data, 0o666); err != nil {
				return err
			}
		}
	}
	return (&Batch{drafts}).Commit()
}

// Stream is [WriteAll] for one file that is too large to hold in memory. The writer's errors need no checking.
func Stream(path string, write func(*bufio.Writer) error) error {
	var batch Batch
	defer batch.Discard()
	if err := batch.Add(path, write); err != nil {
		return err
	}
	return batch.Commit()
}

// A Batch is files that have been written beside their places, and wait to be moved there together.
type Batch struct{ drafts []draft }

// Add writes a file as [Stream] does. A device or a pipe gets its contents at once.
func (b *Batch) Add(path string, write func(*bufio.Writer) error) error {
	d, err := prepare(File{Path: path})
	if b.drafts = append(b.drafts, d); err != nil {
		return err
	}
	file, err := os.OpenFile(cmp.Or(d.temporary, d.Path), os.O_WRONLY, 0)
	if err != nil {
		return describe(path, err)
	}
	out := bufio.NewWriter(file)
	return cmp.Or(describeIfPath(path, write(out)), describe(path, out.Flush()), describe(path, file.Close()))
}

// Commit moves the files into place.
func (b *Batch) Commit() error {
	for _, d := range b.drafts {
		if d.temporary != "" {
			if err := os.Rename(d.temporary, d.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// Discard removes whatever has not been committed.
func (b *Batch) Discard() { discard(b.drafts) }

// describe names the file in place of its temporary name, which would only confuse.
func describe(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return fmt.Errorf("cannot write %q: %w", path, err)
	}
	return nil
}

func describeIfPath(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Op == "write" {
		return describe(path, err)
	}
	return err
}

// Check reports, without changing the file, why a path could not be written. It also gives the file's
// absolute name with links followed, or "" for a device or a pipe.
func Check(path string) (place string, err error) {
	d, err := prepare(File{Path: path})
	discard([]draft{d})
	if err != nil || d.temporary == "" {
		return "", err
	}
	return filepath.Abs(d.Path)
}

func discard(drafts []draft) {
	for _, d := range drafts {
		if d.temporary != "" {
			_ = os.Remove(d.temporary) // gone already, if it was moved into place
		}
	}
}

func prepare(file File) (d draft, err error) {
	defer func() { err = describe(file.Path, err) }()
	d.File = file
	old, err := os.Stat(file.Path)
	switch {
	case file.Path == "":
		return d, errors.New("the name is empty")
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return d, err
	case old.IsDir():
		return d, errors.New("it is a folder")
	case !old.Mode().IsRegular():
		return d, nil
	case old.Mode().Perm()&0o222 == 0:
		return d, fs.ErrPermission
	}
	d.Path = followLinks(file.Path)
	d.temporary = filepath.Join(filepath.Dir(d.Path), ".pumice-"+rand.Text())
	if err = os.WriteFile(d.temporary, file.Data, 0o666); err == nil && old != nil {
		err = os.Chmod(d.temporary, old.Mode().Perm())
	}
	return d, err
}

// followLinks finds the file that a path leads to, whether or not that exists yet.
func followLinks(path string) string {
	const maxLinks = 40
	for range maxLinks {
		folder, name := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			path = filepath.Join(resolved, name)
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + string(filepath.Separator) + target
		}
		path = target
	}
	return path
}
