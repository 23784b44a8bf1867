//go:build linux

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// A picker chooses some cases, and keeps their order.
type picker func([]testCase) []testCase

func everything(cases []testCase) []testCase { return cases }

// sample draws n cases, one from each group in turn. A larger sample includes a smaller one with the same seed.
func sample(seed uint64, n int) picker {
	return func(cases []testCase) []testCase {
		members := map[string][]int{}
		for i, c := range cases {
			if c.group != "" {
				members[c.group] = append(members[c.group], i)
			}
		}
		chance := rand.New(rand.NewPCG(seed, 0))
		var groups [][]int
		for _, name := range slices.Sorted(maps.Keys(members)) {
			groups = append(groups, shuffle(chance, members[name]))
		}
		shuffle(chance, groups)

		var drawn []int
		for round := 0; len(groups) > 0 && len(drawn) < n; round++ {
			for _, group := range groups {
				drawn = append(drawn, group[round])
			}
			groups = slices.DeleteFunc(groups, func(group []int) bool { return len(group) == round+1 })
		}
		drawn = drawn[:min(n, len(drawn))]
		slices.Sort(drawn)
		chosen := make([]testCase, len(drawn))
		for i, index := range drawn {
			chosen[i] = cases[index]
		}
		return chosen
	}
}

func shuffle[T any](chance *rand.Rand, list []T) []T {
	chance.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// A shard is one of count nearly equal parts of the chosen cases. They are numbered from 1.
type shard struct{ number, count int }

func (s *shard) String() string { return fmt.Sprintf("%d/%d", s.number, s.count) }

// Type names the flag's value.
func (*shard) Type() string { return "I/N" }

// Set parses a text such as 2/8.
func (s *shard) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	number, numberErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	if numberErr != nil || countErr != nil || number < 1 || number > count {
		return fmt.Errorf("%q is not I/N, with I from 1 to N", text)
	}
	*s = shard{number, count}
	return nil
}

// of takes every count-th of the cases that pick chooses, so that each shard gets its share of the slow ones.
func (s *shard) of(pick picker) picker {
	return func(cases []testCase) []testCase {
		var part []testCase
		for i, c := range pick(cases) {
			if i%s.count == s.number-1 {
				part = append(part, c)
			}
		}
		return part
	}
}
