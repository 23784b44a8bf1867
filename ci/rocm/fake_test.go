//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeCases is the variable that turns the test program into a fake suite, and lists its cases.
const fakeCases = "FAKE_CASES"

func TestMain(m *testing.M) {
	if cases, ok := os.LookupEnv(fakeCases); ok {
		syscall.Exit(fakeSuite(strings.Fields(cases), os.Args[len(os.Args)-1]))
	}
	m.Run()
}

// fakeSuite acts as a GoogleTest program in which each case does what its name says, less the digits at its end.
func fakeSuite(cases []string, flag string) (status int) {
	if flag == "--gtest_list_tests" {
		fmt.Println("Banner 1.0.\nFake.")
		for _, name := range cases {
			fmt.Printf("  %s  # GetParam() = 1\n", name)
		}
		if slices.Contains(cases, "crashListing") {
			return 3
		}
		return 0
	}
	filter := strings.Split(strings.TrimPrefix(flag, "--gtest_filter="), ":")
	for _, name := range cases {
		if slices.Contains(filter, "Fake."+name) {
			status = max(status, fakeCase("Fake."+name, strings.TrimRight(name, "0123456789"), len(filter)))
		}
	}
	return status
}

func fakeCase(name, behaviour string, asked int) (status int) {
	switch {
	case behaviour == "absent":
		return 0
	case behaviour == "crashBefore", behaviour == "crashInCompany" && asked > 1:
		crash()
	case behaviour == "complainBefore":
		fmt.Fprintln(os.Stderr, "pumice: a request is not implemented")
	}
	fmt.Println("[ RUN      ]", name)
	verdict := "[       OK ]"
	switch behaviour {
	case "fail":
		fmt.Println("expected 1, got 2")
		verdict, status = "[  FAILED  ]", 1
	case "skip":
		verdict = "[  SKIPPED ]"
	case "decline":
		fmt.Println("declined")
	case "crash":
		crash()
	case "quit":
		syscall.Exit(0)
	case "hang":
		for {
			fmt.Println("still busy")
			time.Sleep(10 * time.Millisecond)
		}
	case "unended":
		return 0
	case "complain", "provoke":
		fmt.Fprintln(os.Stderr, "pumice: page fault")
	case "failThenPass":
		fmt.Println("[  FAILED  ]", name, "(1 ms)")
	case "badStatus":
		status = 1
	case "worseStatus":
		status = 66
	}
	fmt.Println("no newline"+verdict, name, "(1 ms)")
	return status
}

func crash() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

// fakeRun is a run of all the cases of a fake suite.
func fakeRun(t *testing.T, cases string) *suiteRun {
	t.Helper()
	program, err := os.Executable()
	require.NoError(t, err)
	start := func(ctx context.Context, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env = []string{fakeCases + "=" + cases}
		return cmd
	}
	return &suiteRun{
		suite: &suite{
			name: "rocblas", provokes: regexp.MustCompile("provoke"),
			harness: gtest{programs: program, group: bySuite, declines: regexp.MustCompile("^declined$")},
		},
		machine: &machine{target: "gfx942", work: t.TempDir(), path: filepath.Clean, start: start},
		pick:    everything, match: regexp.MustCompile(""), timeout: time.Minute, logs: t.TempDir(), out: t.Output(),
	}
}

// verdictsOf returns what a run wrote down for each case, and for "process".
func verdictsOf(t *testing.T, tr *suiteRun) map[string]string {
	t.Helper()
	table, err := os.ReadFile(filepath.Join(tr.logs, "rocblas-gfx942.tsv"))
	require.NoError(t, err)
	found := map[string]string{}
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		_, name, isCase := strings.Cut(fields[2], ":Fake.")
		if !isCase {
			name = "process"
		}
		require.NotContains(t, found, name, "a case has two verdicts")
		found[name] = strings.TrimSpace(fields[0] + " " + fields[3])
	}
	return found
}
