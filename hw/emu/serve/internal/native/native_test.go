//go:build linux && (amd64 || arm64)

package native

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/agent"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// The constants that the sources spell out are checked one by one, in a file that has the host's headers and not ours.
func TestConstantsAreThoseOfTheHost(t *testing.T) {
	clang, folder := testenv.Tool(t, "clang-22"), t.TempDir()
	check := []byte("#define _GNU_SOURCE\n")
	for header := range strings.FieldsSeq("dlfcn elf errno fcntl glob limits poll signal unistd sys/ioctl sys/mman sys/prctl sys/stat sys/syscall sched linux/futex linux/seccomp") {
		check = fmt.Appendf(check, "#include <%s.h>\n", header)
	}
	sources, err := filepath.Glob("src/*.c")
	require.NoError(t, err)
	constant := regexp.MustCompile(`\b(SYS_\w+|EINTR|EBADF|ENO[A-Z]+|EFAULT|(?:O|AT|S|F|FD|SEEK|PATH|PROT|MAP|SIG|PR|DT|PT|STT|RTLD|GLOB|SECCOMP|MADV|FUTEX|CLONE)_[A-Z_]+|POLL\w+) = ([^,}]+)`)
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

func TestTheAgentsAgree(t *testing.T) {
	var m agent.Mailbox
	check := []byte("#include \"agent.c\"\n")
	for c, value := range map[string]uintptr{
		"sizeof(struct mailbox)": unsafe.Sizeof(m), "sizeof(struct update)": unsafe.Sizeof(m.Updates[0]), "WATCHED": uintptr(len(m.Watched)),
		"__builtin_offsetof(struct mailbox, done)":    unsafe.Offsetof(m.Done),
		"__builtin_offsetof(struct mailbox, patches)": unsafe.Offsetof(m.Patches),
		"__builtin_offsetof(struct update, old)":      unsafe.Offsetof(m.Updates[0].Old),
		"__builtin_offsetof(struct update, op)":       unsafe.Offsetof(m.Updates[0].Op),
		"OPEN_REQUEST":                                agent.OpenRequest, "UNMAP_REQUEST": agent.UnmapRequest, "TAKEN": uintptr(agent.Taken),
		"XOR": uintptr(agent.Xor), "SIGNED_MAX": uintptr(agent.SignedMax), "ADD_FLOAT": uintptr(agent.AddFloat),
	} {
		check = fmt.Appendf(check, "_Static_assert(%s == %d, %[1]q);\n", c, value)
	}
	file := filepath.Join(t.TempDir(), "check.c")
	require.NoError(t, os.WriteFile(file, check, 0o644))
	testenv.Run(t, testenv.Tool(t, "clang-22"), "-fsyntax-only", "-ffreestanding", "-Isrc", file)
}
