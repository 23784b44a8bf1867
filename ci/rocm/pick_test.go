//go:build linux

package main

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// population has 100 cases in the group "many", 3 in "few", and 10 that are too large.
func population() []testCase {
	var cases []testCase
	for i, group := range slices.Concat(slices.Repeat([]string{"many"}, 100), slices.Repeat([]string{"few"}, 3), make([]string, 10)) {
		cases = append(cases, testCase{name: strconv.Itoa(i), group: group, offset: i})
	}
	return cases
}

func TestSampleIsEvenSeededAndInOrder(t *testing.T) {
	for n, want := range map[int]map[string]int{4: {"many": 2, "few": 2}, 20: {"many": 17, "few": 3}, 999: {"many": 100, "few": 3}} {
		drawn := sample(1, n)(population())
		got := map[string]int{}
		for i, c := range drawn {
			got[c.group]++
			assert.True(t, i == 0 || drawn[i-1].offset < c.offset)
		}
		assert.Equal(t, want, got)
	}
	first := sample(1, 20)(population())
	assert.Equal(t, first, sample(1, 20)(population()))
	assert.NotEqual(t, first, sample(2, 20)(population()))
	assert.Subset(t, first, sample(1, 9)(population()))
}

func TestShardsHaveEveryCaseOnce(t *testing.T) {
	var together []testCase
	for number := 1; number <= 7; number++ {
		part := (&shard{number, 7}).of(everything)(population())
		assert.InDelta(t, 16.5, len(part), 0.5)
		together = append(together, part...)
	}
	assert.ElementsMatch(t, population(), together)
}

func FuzzShard(f *testing.F) {
	for _, text := range []string{"1/1", "2/8", "0/3", "4/3", "1/0", "1", "-1/-1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var s shard
		if s.Set(text) == nil {
			require.True(t, 1 <= s.number && s.number <= s.count)
			s.of(everything)(population())
		}
	})
}
