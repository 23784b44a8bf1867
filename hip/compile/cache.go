package compile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pumice-gpu/pumice/internal/atomicfile"
	"github.com/pumice-gpu/pumice/internal/cachedir"
)

// A cacheFile is the path of a job's result, or empty if there is no cache. The cache only ever saves time,
// so an entry that is unreadable, damaged or stale is a miss, and one that cannot be written is skipped.
type cacheFile string

const cacheVersion = 1

type cacheEntry struct {
	Version     int               `json:"version"`
	Includes    map[string]string `json:"includes"` // the digest of each
	Diagnostics string            `json:"diagnostics"`
	Code        []byte            `json:"code"`
	Digest      string            `json:"digest"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func openCache(options Options, j *job) cacheFile {
	folder := cachedir.Find(options.Cache)
	compiler, err := os.Stat(j.clang)
	if folder == "" || err != nil {
		return ""
	}
	// Relative paths among the flags count from the working directory.
	here, _ := os.Getwd()
	key := fmt.Appendf(nil, "%q %d %d %q %q %q %q", j.clang, compiler.Size(), compiler.ModTime().UnixNano(), j.args, j.input, here, options.Library)
	for _, variable := range []string{"CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "HIP_PATH", "HIP_DEVICE_LIB_PATH", "CONDA_PREFIX"} {
		key = fmt.Appendf(key, " %q", os.Getenv(variable))
	}
	_ = fs.WalkDir(headers, ".", func(path string, _ fs.DirEntry, _ error) error {
		text, _ := headers.ReadFile(path)
		key = append(key, text...)
		return nil
	})
	return cacheFile(filepath.Join(folder, digest(key)+".json"))
}

func (c cacheFile) get() (Result, bool) {
	var entry cacheEntry
	data, err := os.ReadFile(string(c))
	if err != nil || json.Unmarshal(data, &entry) != nil || entry.Version != cacheVersion || entry.Digest != digest(entry.Code) {
		return Result{}, false
	}
	for path, want := range entry.Includes {
		if text, err := os.ReadFile(path); err != nil || digest(text) != want {
			return Result{}, false
		}
	}
	return Result{Code: entry.Code, Diagnostics: entry.Diagnostics, Cached: true}, true
}

func (c cacheFile) put(result Result, includes []string) {
	if c == "" {
		return
	}
	entry := cacheEntry{cacheVersion, map[string]string{}, result.Diagnostics, result.Code, digest(result.Code)}
	for _, path := range includes {
		if entry.Includes[path] != "" {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return
		}
		entry.Includes[path] = digest(text)
	}
	if data, err := json.Marshal(entry); err == nil && os.MkdirAll(filepath.Dir(string(c)), 0o700) == nil {
		_ = atomicfile.WriteAll(atomicfile.File{Path: string(c), Data: data})
	}
}
