//go:build linux

package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

//go:embed expected.yaml
var expectedYAML []byte

// An expectation says that some cases fail, how, and why. The head of expected.yaml explains the fields.
type expectation struct {
	Suite    string
	GPUs     []string
	Cases    *regexp.Regexp
	Prints   *regexp.Regexp
	Cause    string
	Evidence string
}

var causes = []string{"library", "test", "package", "waiting"}

func parseExpectations(text []byte) ([]expectation, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	var list []expectation
	if err := decoder.Decode(&list); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for i, e := range list {
		switch {
		case findSuite(e.Suite) == nil:
			return nil, fmt.Errorf("entry %d: there is no suite %q", i+1, e.Suite)
		case e.Cases == nil || e.Cases.MatchString("") || e.Prints == nil || e.Prints.MatchString(""):
			return nil, fmt.Errorf("entry %d: cases and prints must each match something in particular", i+1)
		case !slices.Contains(causes, e.Cause):
			return nil, fmt.Errorf("entry %d: the cause must be one of %v", i+1, causes)
		case e.Evidence == "":
			return nil, fmt.Errorf("entry %d has no evidence", i+1)
		}
	}
	return list, nil
}

// A verdict is a result in the light of the expectations.
type verdict int

const (
	pass verdict = iota
	skip
	expectedFailure
	failure
	unexpectedPass
	verdicts
)

func (v verdict) String() string {
	return [...]string{"pass", "skip", "expected", "FAIL", "UNEXPECTED PASS"}[v]
}

// judge accepts a failure only if it looks as an expectation says.
func judge(expectations []expectation, suite, target string, r result) verdict {
	listed := false
	for _, e := range expectations {
		if e.Suite != suite || len(e.GPUs) > 0 && !slices.Contains(e.GPUs, target) || !e.Cases.MatchString(r.id) {
			continue
		}
		listed = true
		if r.outcome == failed && e.Prints.MatchString(r.output+r.reason) {
			return expectedFailure
		}
	}
	switch {
	case r.outcome == skipped:
		return skip
	case r.outcome != passed:
		return failure
	case listed:
		return unexpectedPass
	}
	return pass
}
