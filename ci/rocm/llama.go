//go:build linux

package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// llama is the harness of llama.cpp's test-backend-ops, which compares each operation with its CPU backend.
type llama struct{}

const llamaProgram = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops"

func (llama) list(ctx context.Context, m *machine, pick picker) ([]testCase, error) {
	text, err := m.output(ctx, llamaProgram, "support", "-b", "ROCm0", "--output", "csv")
	if err != nil {
		return nil, err
	}
	cases, err := parseLlamaList(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", llamaProgram, err)
	}
	return pick(cases), nil
}

// parseLlamaList returns the operations that the backend supports, each once.
func parseLlamaList(text string) ([]testCase, error) {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("it lists nothing")
	}
	op, params, supported := slices.Index(rows[0], "op_name"), slices.Index(rows[0], "op_params"), slices.Index(rows[0], "supported")
	if min(op, params, supported) < 0 {
		return nil, fmt.Errorf("its list has other columns than expected: %q", rows[0])
	}
	var cases []testCase
	seen := map[string]bool{}
	for _, row := range rows[1:] {
		name := row[op] + "(" + row[params] + ")"
		if row[supported] == "1" && !seen[name] {
			seen[name] = true
			cases = append(cases, testCase{program: llamaProgram, name: name, group: llamaGroup(row[op], row[params])})
		}
	}
	return cases, nil
}

var llamaParam = regexp.MustCompile(`(\w+)=(\[[^\]]*\]|[^,]*)`)

// llamaGroup sorts the small cases by operation, and the products also by type or by the size of a head.
func llamaGroup(op, params string) string {
	group, whole := op, 1.0
	sizes := map[string]float64{}
	for _, match := range llamaParam.FindAllStringSubmatch(params, -1) {
		name, value := match[1], match[2]
		if name == "type_a" || name == "hsk" {
			group += " " + value
		}
		if _, err := strconv.ParseUint(value, 10, 64); err == nil || strings.HasPrefix(value, "[") {
			sizes[name] = product(numbers(value))
			whole *= sizes[name]
		}
	}
	volume := func(names ...string) float64 {
		v := 1.0
		for _, name := range names {
			v *= max(1, sizes[name])
		}
		return v
	}
	switch {
	case strings.HasPrefix(op, "MUL_MAT"):
		return groupIf(volume("m", "k", "bs", "n_mats") <= 6e5 && volume("m", "n", "k", "bs", "nr", "n_used") <= 4e7, group)
	case op == "FLASH_ATTN_EXT":
		return groupIf(volume("hsk", "nh", "nr23", "kv", "nb") <= 2e7, group)
	}
	return groupIf(whole <= 2e5, group)
}

func (llama) command(_ *machine, cases []testCase) ([]string, int) {
	names := fitting(cases)
	// Without stdbuf, a crash would take the verdicts before it along.
	return []string{"stdbuf", "-oL", llamaProgram, "-b", "ROCm0", "-o", strings.Join(names, ",")}, len(names)
}

var (
	llamaVerdict = regexp.MustCompile(`  (\w+\(.*\)): .*?(OK|FAIL|not supported)`)
	llamaKinds   = map[string]eventKind{"OK": passed, "FAIL": failed, "not supported": skipped}
)

func (llama) parse(line string) event {
	if match := llamaVerdict.FindStringSubmatch(line); match != nil {
		return event{llamaKinds[match[2]], match[1]}
	}
	return event{}
}
