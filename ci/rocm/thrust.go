//go:build linux

package main

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
)

// thrust is the harness of rocThrust's programs, which have a framework of their own.
type thrust struct{}

func (thrust) list(ctx context.Context, m *machine, pick picker) ([]testCase, error) {
	programs, err := m.glob(libexec + "librocthrust-tests/test_*")
	if err != nil {
		return nil, err
	}
	var all []testCase
	for _, program := range programs {
		if m.sampling && !slices.Contains(thrustSampled, strings.TrimPrefix(path.Base(program), "test_thrust_")) {
			continue
		}
		text, err := m.output(ctx, program, "--list")
		if err != nil {
			return nil, err
		}
		for _, name := range parseThrustList(text) {
			all = append(all, testCase{program: program, name: name, group: thrustGroup(path.Base(program), name)})
		}
	}
	return pick(all), nil
}

// parseThrustList returns each name once. A name that is a template's has spaces.
func parseThrustList(text string) []string {
	names := strings.Split(text, "\n")
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func (thrust) command(_ *machine, cases []testCase) ([]string, int) {
	names := fitting(cases)
	return append([]string{cases[0].program, "--verbose", "--sizes=medium"}, names...), len(names)
}

// A verdict follows its case's start on the same line, so a start is seen alone only if the case prints or dies.
var (
	thrustStart = regexp.MustCompile(`^Running (.+?)\.\.\.`)
	thrustEnd   = regexp.MustCompile(`\r\[(PASS|KNOWN FAILURE|FAILURE|ERROR)\] +(?:\S+ ms )?(\S.*)$`)
	thrustKinds = map[string]eventKind{"PASS": passed, "KNOWN FAILURE": skipped, "FAILURE": failed, "ERROR": failed}
)

func (thrust) parse(line string) event {
	if match := thrustEnd.FindStringSubmatch(line); match != nil {
		return event{thrustKinds[match[1]], match[2]}
	}
	if match := thrustStart.FindStringSubmatch(line); match != nil {
		return event{started, match[1]}
	}
	return event{}
}
