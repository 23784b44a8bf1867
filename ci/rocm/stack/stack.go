//go:build linux

// Package stack keeps each version of ROCm that Debian packages in a root file system of its own, and runs programs
// there. It needs root, and debootstrap to make a root.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// DefaultRoots is the folder that holds the roots, unless ROCM_ROOTS names another.
const DefaultRoots = "/var/tmp/rocm-roots"

// ErrMissing is the error for a root or a package that is not installed.
var ErrMissing = errors.New("not installed")

// A Stack is a version of ROCm.
type Stack struct {
	Version string
	suite   string // the Debian suite that has it
}

// The stacks. Only 6.4 has llama.cpp's HIP backend.
var (
	ROCm72 = Stack{Version: "7.2", suite: "experimental"}
	ROCm64 = Stack{Version: "6.4", suite: "sid"}
)

// Path returns where the host finds a path of the root, such as "/usr/bin/hipcc".
func (s Stack) Path(inside string) string {
	return filepath.Join(cmp.Or(os.Getenv("ROCM_ROOTS"), DefaultRoots), s.Version, inside)
}

// enter is given the root, the host's temporary folder and a command. Its mounts belong to a namespace that ends with
// the command, so deleting a root never reaches the host's files.
const enter = `set -e
root=$1 temp=$2 here=/tmp
shift 2
for folder in /proc /sys /dev /tmp; do mount --rbind "$folder" "$root$folder"; done
case $temp/ in /tmp/*) ;; *) mount --mkdir --rbind "$temp" "$root$temp" ;; esac
case $PWD/ in /tmp/* | "$temp"/*) here=$PWD ;; esac
case $(ip -o link show lo) in *,UP*) ;; *) ip link set lo up ;; esac
exec chroot "$root" env -C "$here" "$@"`

// Command returns a command that runs a program in the root, with no network but its own loopback.
//
// Of the host's files, the program sees /tmp and [os.TempDir], under the same names. It starts in the command's Dir
// if that is among them, and otherwise in /tmp. When ctx is done, it is killed along with its process group.
func (s Stack) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	return s.command(ctx, "-mn", append([]string{program}, args...))
}

// command runs a program in the root, in the new namespaces that the flags of unshare(1) ask for.
func (s Stack) command(ctx context.Context, namespaces string, program []string) *exec.Cmd {
	args := []string{namespaces, "--propagation", "private", "sh", "-c", enter, "stack", s.Path("/"), filepath.Clean(os.TempDir())}
	cmd := exec.CommandContext(ctx, "unshare", append(args, program...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Check says whether programs can run in the root, and whether it has these packages.
func (s Stack) Check(ctx context.Context, packages ...string) error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("only root can enter %s: %w", s.Path("/"), os.ErrPermission)
	}
	if !s.exists() {
		return fmt.Errorf("ROCm %s is %w in %s", s.Version, ErrMissing, s.Path("/"))
	}
	absent, err := s.absent(ctx, packages)
	if err != nil {
		return err
	}
	if len(absent) > 0 {
		return fmt.Errorf("ROCm %s: %v %w", s.Version, absent, ErrMissing)
	}
	return nil
}
