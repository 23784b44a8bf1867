//go:build linux

package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// marker is the file that says that a root was made whole.
const marker = "/.ready"

func (s Stack) exists() bool {
	_, err := os.Stat(s.Path(marker))
	return err == nil
}

// Install makes the root if there is none, and adds those of the packages that it lacks.
func (s Stack) Install(ctx context.Context, packages ...string) error {
	if !s.exists() {
		if err := s.bootstrap(ctx); err != nil {
			return fmt.Errorf("making %s: %w", s.Path("/"), err)
		}
	}
	absent, err := s.absent(ctx, packages)
	if err != nil || len(absent) == 0 {
		return err
	}
	if err := s.apt(ctx, "update"); err != nil {
		return err
	}
	if err := s.apt(ctx, append([]string{"install", "--no-install-recommends", "-t", s.suite}, absent...)...); err != nil {
		return err
	}
	return s.apt(ctx, "clean")
}

// Remove takes packages out of the root, with whatever was installed only for them.
func (s Stack) Remove(ctx context.Context, packages ...string) error {
	return s.apt(ctx, append([]string{"autopurge"}, packages...)...)
}

// Unpack copies a package's files into the root. It is for a package whose dependencies apt cannot meet.
func (s Stack) Unpack(ctx context.Context, name string) error {
	if err := s.apt(ctx, "update"); err != nil {
		return err
	}
	const script = `cd /var/cache/apt/archives && apt-get -qq download -t "$1" "$2" && dpkg-deb -x "$2"_*.deb / && rm "$2"_*.deb`
	if _, err := output(s.command(ctx, "-m", []string{"sh", "-c", script, "unpack", s.suite, name})); err != nil {
		return fmt.Errorf("ROCm %s: unpacking %s: %w", s.Version, name, err)
	}
	return nil
}

func (s Stack) bootstrap(ctx context.Context) error {
	if err := os.MkdirAll(s.Path("/"), 0o755); err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, "debootstrap", "--variant=minbase", "sid", s.Path("/"))); err != nil {
		return err
	}
	sources, err := os.ReadFile(s.Path("/etc/apt/sources.list"))
	if err != nil {
		return err
	}
	settings, err := output(exec.CommandContext(ctx, "apt-config", "dump"))
	if err != nil {
		return err
	}
	// The root reaches the mirror as the host does.
	dates := regexp.MustCompile(`(?m)^Acquire::Check-(Valid-Until|Date) .*\n`).FindAllString(settings, -1)
	files := map[string]string{"/etc/apt/apt.conf.d/90host": strings.Join(dates, "")}
	for _, name := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		content, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		files[name] = string(content)
	}
	if s.suite != "sid" {
		files["/etc/apt/sources.list.d/"+s.suite+".list"] = strings.ReplaceAll(string(sources), " sid ", " "+s.suite+" ")
	}
	for name, content := range files {
		if err := os.WriteFile(s.Path(name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(s.Path(marker), nil, 0o644)
}

// absent returns those of the packages that are not installed.
func (s Stack) absent(ctx context.Context, packages []string) ([]string, error) {
	list, err := output(s.Command(ctx, "dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n"))
	if err != nil {
		return nil, err
	}
	lines := strings.Split(list, "\n")
	return slices.DeleteFunc(slices.Clone(packages), func(name string) bool { return slices.Contains(lines, name+" installed") }), nil
}

func (s Stack) apt(ctx context.Context, args ...string) error {
	program := []string{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600", "-o", "Acquire::Retries=3"}
	if _, err := output(s.command(ctx, "-m", append(program, args...))); err != nil {
		return fmt.Errorf("ROCm %s: apt-get %s: %w", s.Version, strings.Join(args, " "), err)
	}
	return nil
}

// output runs a command. If it fails, the error has the end of what it printed.
func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, text[max(0, len(text)-2000):])
	}
	return string(text), nil
}
