//go:build linux

package main

import (
	"context"
	"path"
	"regexp"
	"strings"
)

// piglit is the harness of Piglit's OpenCL programs. A case is a file of kernels, with their inputs and right results.
type piglit struct{}

const piglitFolder = "/usr/lib/x86_64-linux-gnu/piglit/"

func (piglit) list(_ context.Context, m *machine, pick picker) ([]testCase, error) {
	var all []testCase
	for _, folder := range []string{"tests/cl/program/execute", "tests/cl/program/execute/builtin/*", "generated_tests/cl/*", "generated_tests/cl/builtin/*"} {
		files, err := m.glob(piglitFolder + folder + "/*.*")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if kind := path.Ext(file); kind == ".cl" || kind == ".program_test" {
				name := strings.TrimPrefix(file, piglitFolder)
				all = append(all, testCase{program: piglitFolder + "bin/cl-program-tester", name: name, group: path.Dir(name)})
			}
		}
	}
	return pick(all), nil
}

func (piglit) command(_ *machine, cases []testCase) ([]string, int) {
	return []string{cases[0].program, piglitFolder + cases[0].name}, 1
}

var piglitResult = regexp.MustCompile(`^PIGLIT: \{"result": "(\w+)" ?\}`)

func (piglit) parse(line string) event {
	switch match := piglitResult.FindStringSubmatch(line); {
	case match == nil:
		return event{}
	case match[1] == "pass":
		return event{kind: passed}
	case match[1] == "skip":
		return event{kind: skipped}
	}
	return event{kind: failed}
}
