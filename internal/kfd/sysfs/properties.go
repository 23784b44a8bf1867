package sysfs

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strconv"
	"strings"

	"github.com/pumice-gpu/pumice/internal/text"
)

// maxFileSize is far beyond sysfs's own limit of one page.
const maxFileSize = 64 << 10

// properties are the "name decimal" lines of a file. Absent names read as zero, since the set varies with
// the kernel.
type properties map[string]uint64

// count is a property that sizes something.
func (p properties) count(name string) int { return int(min(p[name], math.MaxInt32)) }

func readText(fsys fs.FS, name string) (string, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d bytes", name, maxFileSize)
	}
	return string(text.Decode(data)), nil
}

func readProperties(fsys fs.FS, name string) (properties, error) {
	text, err := readText(fsys, name)
	if err != nil {
		return nil, err
	}
	values := properties{}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		value, err := strconv.ParseUint(words[len(words)-1], 10, 64)
		if err != nil || len(words) != 2 {
			return nil, fmt.Errorf("%s:%d: want a name and a decimal number, got %.60q", name, i+1, line)
		}
		values[words[0]] = value
	}
	return values, nil
}

// A property is one line to write. Order matters to some readers, so they are kept in slices.
type property struct {
	name  string
	value uint64
}

func format(lines []property) []byte {
	var text bytes.Buffer
	for _, line := range lines {
		fmt.Fprintf(&text, "%s %d\n", line.name, line.value)
	}
	return text.Bytes()
}
