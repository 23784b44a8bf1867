//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// gtest is the harness of programs that use GoogleTest.
type gtest struct {
	programs string   // a pattern of [filepath.Glob]
	flags    []string // the program's own
	env      []string
	// caseless matches the programs that test only whether they compile. Any other must list a case.
	caseless *regexp.Regexp
	// unsampled matches the programs whose cases a sample does not even list, because that takes long.
	unsampled *regexp.Regexp
	// group sorts a case for sampling, or returns nothing for one that samples leave out.
	group func(testCase) string
	// longParams asks for the list as JSON, since the plain list cuts parameters short. Old versions have no JSON.
	longParams bool
	// declines matches the line by which a case says that it skips itself without telling GoogleTest.
	declines *regexp.Regexp
}

func (g gtest) list(ctx context.Context, m *machine, pick picker) ([]testCase, error) {
	programs, err := m.glob(g.programs)
	if err != nil {
		return nil, err
	}
	var all []testCase
	for _, program := range programs {
		if matches(g.caseless, program) || m.sampling && matches(g.unsampled, program) {
			continue
		}
		cases, err := g.listProgram(ctx, m, program)
		if err != nil {
			return nil, err
		}
		all = append(all, cases...)
	}
	for i, c := range all {
		all[i].group = g.group(c)
	}
	return pick(all), nil
}

// listProgram returns a program's cases, without those that its authors have disabled.
func (g gtest) listProgram(ctx context.Context, m *machine, program string) ([]testCase, error) {
	args := g.invoke(program, "--gtest_list_tests")
	file := filepath.Join(m.work, path.Base(program)+".json")
	if g.longParams {
		args = append(args, "--gtest_output=json:"+file)
	}
	text, err := m.output(ctx, args...)
	if err != nil {
		return nil, err
	}
	cases := parseGTestList(text)
	if g.longParams {
		if cases, err = readGTestJSON(file); err != nil {
			return nil, err
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%s has no cases\n%s", program, tail(text))
	}
	for i := range cases {
		cases[i].program = program
	}
	return slices.DeleteFunc(cases, func(c testCase) bool { return strings.Contains(c.name, "DISABLED_") }), nil
}

// parseGTestList reads the output of --gtest_list_tests, among whatever else the program prints.
func parseGTestList(text string) []testCase {
	var cases []testCase
	suite := ""
	for line := range strings.Lines(text) {
		entry, comment, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "  # ")
		name, indented := strings.CutPrefix(entry, "  ")
		switch {
		case name == "" || strings.Contains(name, " "):
		case indented && suite != "":
			cases = append(cases, testCase{name: suite + name, param: strings.TrimPrefix(comment, "GetParam() = ")})
		case !indented && strings.HasSuffix(name, "."):
			suite = name
		}
	}
	return cases
}

func readGTestJSON(file string) ([]testCase, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var list struct {
		TestSuites []struct {
			Name      string
			TestSuite []struct {
				Name  string
				Param string `json:"value_param"`
			}
		}
	}
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var cases []testCase
	for _, suite := range list.TestSuites {
		for _, test := range suite.TestSuite {
			cases = append(cases, testCase{name: suite.Name + "." + test.Name, param: test.Param})
		}
	}
	return cases, nil
}

func (g gtest) command(_ *machine, cases []testCase) ([]string, int) {
	names := fitting(cases)
	// A filter cannot quote its separators, but ? matches them.
	wild := strings.NewReplacer("-", "?", ":", "?")
	for i, name := range names {
		names[i] = wild.Replace(name)
	}
	return g.invoke(cases[0].program, "--gtest_filter="+strings.Join(names, ":")), len(names)
}

func (g gtest) invoke(program, flag string) []string {
	return slices.Concat([]string{"env"}, g.env, []string{program}, g.flags, []string{flag})
}

// The summary at the end repeats the names of failures, but without a time.
var (
	gtestStart = regexp.MustCompile(`\[ RUN      \] (\S+)`)
	gtestEnd   = regexp.MustCompile(`\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+).* \(\d+ ms\)$`)
	gtestKinds = map[string]eventKind{"OK": passed, "FAILED": failed, "SKIPPED": skipped}
)

func (g gtest) parse(line string) event {
	if match := gtestEnd.FindStringSubmatch(line); match != nil {
		return event{gtestKinds[match[1]], match[2]}
	}
	if match := gtestStart.FindStringSubmatch(line); match != nil {
		return event{started, match[1]}
	}
	if matches(g.declines, line) {
		return event{kind: declined}
	}
	return event{}
}
