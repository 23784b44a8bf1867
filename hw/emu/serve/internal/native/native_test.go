//go:build linux && (amd64 || arm64)

package native

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// The constants that the sources spell out are checked one by one, in a file that has the host's headers and not ours.
func TestConstantsAreThoseOfTheHost(t *testing.T) {
	clang, folder := testenv.Tool(t, "clang-22"), t.TempDir()
	check := []byte("#define _GNU_SOURCE\n")
	for header := range strings.FieldsSeq("dlfcn elf errno fcntl glob limits poll signal unistd sys/ioctl sys/mman sys/prctl sys/stat sys/syscall linux/seccomp") {
		check = fmt.Appendf(check, "#include <%s.h>\n", header)
	}
	sources, err := filepath.Glob("src/*.c")
	require.NoError(t, err)
	constant := regexp.MustCompile(`\b(SYS_\w+|EINTR|EBADF|ENO[A-Z]+|EFAULT|(?:O|AT|S|F|FD|SEEK|PATH|PROT|MAP|SIG|PR|DT|PT|STT|RTLD|GLOB|SECCOMP)_[A-Z_]+|POLL\w+) = ([^,}]+)`)
	found := constant.FindAllStringSubmatch(string(testenv.Run(t, clang, append([]string{"-E", "-P", "-ffreestanding"}, sources...)...)), -1)
	require.Greater(t, len(found), 50)
	for _, match := range found {
		name := match[1]
		if call, isCall := strings.CutPrefix(name, "SYS_"); isCall {
			name = "SYS_" + strings.ToLower(call)
		}
		check = fmt.Appendf(check, "_Static_assert(%s == %s, %[1]q);\n", name, match[2])
	}
	file := filepath.Join(folder, "check.c")
	require.NoError(t, os.WriteFile(file, check, 0o644))
	testenv.Run(t, clang, "-fsyntax-only", file)
}
