//go:build linux

package main

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var lines = []struct {
	harness harness
	line    string
	want    event
}{
	{gtest{}, "[ RUN      ] A/B.c/0", event{started, "A/B.c/0"}},
	{gtest{}, "[       OK ] A/B.c/0 (12 ms)", event{passed, "A/B.c/0"}},
	{gtest{}, "[  SKIPPED ] A.b (0 ms)", event{skipped, "A.b"}},
	{gtest{}, "[  FAILED  ] A/B.c/0, where GetParam() = [       OK ] x (3 ms)", event{failed, "A/B.c/0"}},
	{gtest{}, "[  FAILED  ] A/B.c/0, where GetParam() = 4", event{}},
	{gtest{}, "[  PASSED  ] 3 tests.", event{}},
	{llama{}, "  ADD(type=f32,ne=[1,2]): \x1b[1;32mOK\x1b[0m", event{passed, "ADD(type=f32,ne=[1,2])"}},
	{llama{}, "[ADD] ERR = 0.5 > 0.1   ADD(type=f32): \x1b[1;31mFAIL\x1b[0m", event{failed, "ADD(type=f32)"}},
	{llama{}, "  ADD(type=f16): not supported [CPU] ", event{skipped, "ADD(type=f16)"}},
	{llama{}, "  Backend ROCm0: OK", event{}},
	{thrust{}, "Running TestCount...\r[PASS]    4085.05 ms TestCount", event{passed, "TestCount"}},
	{thrust{}, "Running TestA<int, char>...\r[FAILURE]           TestA<int, char>", event{failed, "TestA<int, char>"}},
	{thrust{}, "Running TestCount...", event{started, "TestCount"}},
	{thrust{}, "Running 14 unit tests.", event{}},
	{piglit{}, `PIGLIT: {"result": "pass" }`, event{kind: passed}},
	{piglit{}, `PIGLIT: {"result": "skip" }`, event{kind: skipped}},
	{piglit{}, `PIGLIT: {"result": "warn" }`, event{kind: failed}},
	{piglit{}, `PIGLIT: {"subtest": {"cos float16" : "pass"}}`, event{}},
}

func TestLines(t *testing.T) {
	for _, c := range lines {
		assert.Equal(t, c.want, c.harness.parse(c.line), "%q", c.line)
	}
}

// Whatever a program prints, only a case that was asked for gets a verdict, and one that is left running has failed.
func FuzzOutput(f *testing.F) {
	for _, c := range lines {
		f.Add("[ RUN      ] A.b\n"+c.line, c.want.name)
	}
	f.Fuzz(func(t *testing.T, output, name string) {
		for _, s := range suites {
			p := newProcess(s, []testCase{{name: "A.b"}, {name: "x" + name}})
			for line := range strings.SplitSeq(output, "\n") {
				p.read(line)
			}
			p.end(0, "")
			require.Subset(t, []string{"A.b", "x" + name}, slices.Collect(maps.Keys(p.verdicts)))
			if p.running != "" {
				require.Equal(t, failed, p.verdicts[p.running].outcome)
			}
		}
	})
}

const (
	gtestList = "rocFFT version: 1.0.\nA/B.  # TypeParam = int\r\n  c/0  # GetParam() = { 1, 2 }\r\n  d\n  - a note\nE.\n  f\n"
	llamaList = "op_name,op_params,supported\nADD,\"ne=[1,2]\",1\nADD,\"ne=[1,2]\",1\nSUB,,0\nADD,\"ne=[999,999]\",1\nMUL_MAT,\"type_a=q4_0,m=16\",1\n"
)

func TestLists(t *testing.T) {
	assert.Equal(t, []testCase{{name: "A/B.c/0", param: "{ 1, 2 }"}, {name: "A/B.d"}, {name: "E.f"}}, parseGTestList(gtestList))
	assert.Equal(t, []string{"TestA<int, char>", "TestB"}, parseThrustList("TestB\nTestA<int, char>\nTestB\n"))
	cases, err := parseLlamaList(llamaList)
	require.NoError(t, err)
	assert.Equal(t, []testCase{
		{program: llamaProgram, name: "ADD(ne=[1,2])", group: "ADD"},
		{program: llamaProgram, name: "ADD(ne=[999,999])"},
		{program: llamaProgram, name: "MUL_MAT(type_a=q4_0,m=16)", group: "MUL_MAT q4_0"},
	}, cases)
	_, err = parseLlamaList("a,b\n1,2\n")
	assert.ErrorContains(t, err, "other columns")
}

func FuzzLists(f *testing.F) {
	f.Add(gtestList)
	f.Add(llamaList)
	f.Fuzz(func(t *testing.T, text string) {
		require.NotContains(t, parseThrustList(text), "")
		_, _ = parseLlamaList(text)
		for _, c := range parseGTestList(text) {
			require.NotContains(t, c.name, " ")
			for _, s := range suites {
				if g, ok := s.harness.(gtest); ok {
					g.group(c)
				}
			}
		}
	})
}

func TestLongListsOfNamesAreSplit(t *testing.T) {
	cases := slices.Repeat([]testCase{{name: strings.Repeat("a-", 500)}}, 300)
	args, n := gtest{}.command(nil, cases)
	assert.Less(t, len(args[2]), 128<<10)
	assert.Equal(t, strings.Count(args[2], ":")+1, n)
	assert.NotContains(t, strings.TrimPrefix(args[2], "--"), "-", "it would begin the filter's exclusions")
}

// dataFile puts a header before some records.
func dataFile(h records, body []byte) []byte {
	return slices.Concat(make([]byte, h.header-len(h.trailer)-1), []byte(h.trailer), []byte{0}, body)
}

func TestRecordsOfAnotherVersionAreRefused(t *testing.T) {
	h := findSuite("rocblas").harness.(records)
	small := make([]byte, h.size)
	copy(small, "axpy")
	copy(small[128:], "quick")
	for at, value := range map[int]uint64{256: 1, 344: 10, 352: 10, 360: 10, 432: 1} {
		binary.LittleEndian.PutUint64(small[at:], value)
	}
	good := dataFile(h, slices.Concat(make([]byte, h.size), small))
	cases, err := h.split(good, "gfx942")
	require.NoError(t, err)
	assert.Equal(t, []testCase{{offset: h.header}, {offset: h.header + h.size, group: "axpy"}}, cases)
	for _, bad := range [][]byte{nil, good[:len(good)-1], slices.Concat(good[8:], make([]byte, 8))} {
		_, err := h.split(bad, "gfx942")
		assert.ErrorContains(t, err, "struct Arguments")
	}
}

func FuzzRecords(f *testing.F) {
	f.Add([]byte("matmul\x00quick\x00*\x00"))
	f.Fuzz(func(t *testing.T, pattern []byte) {
		for _, s := range suites {
			if h, ok := s.harness.(records); ok && len(pattern) > 0 {
				_, _ = h.split(pattern, "gfx942")
				cases, err := h.split(dataFile(h, slices.Repeat(pattern, h.size/len(pattern)+1)[:h.size]), "gfx942")
				require.NoError(t, err)
				require.Len(t, cases, 1)
			}
		}
	})
}

func TestAnExpectationNeedsItsEvidence(t *testing.T) {
	_, err := parseExpectations(expectedYAML)
	require.NoError(t, err)
	const good = "- {suite: rocr, cases: a, prints: b, cause: test, evidence: c}"
	for _, change := range [][2]string{
		{"rocr", "nothing"}, {"cases: a", "cases: '.*'"}, {"cases: a", "cases: '('"}, {"prints: b, ", ""},
		{"test", "luck"}, {", evidence: c", ""}, {"cause", "gpu: gfx942, cause"},
	} {
		_, err := parseExpectations([]byte(strings.Replace(good, change[0], change[1], 1)))
		assert.Error(t, err, "%q", change)
	}
}

func FuzzExpectations(f *testing.F) {
	f.Add(expectedYAML)
	f.Fuzz(func(t *testing.T, text []byte) {
		list, _ := parseExpectations(text)
		require.Equal(t, failure, judge(list, "rocr", "gfx942", result{outcome: failed}))
	})
}
