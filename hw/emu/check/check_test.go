package check_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
)

var race = check.Finding{Checker: check.Race, Message: "a race", Sites: []check.Site{
	{Role: "read", Kernel: "reduce(int*)", Frames: []check.Frame{{Function: "scan", File: "/my src/scan.h", Line: 42}}},
	{Role: "earlier write"},
}}

func TestParseSet(t *testing.T) {
	for text, want := range map[string]check.Set{"none": 0, "all": check.All, "Mem, race,": check.Mem | check.Race} {
		assert.Equal(t, want, must(check.ParseSet(text)), text)
	}
	for _, text := range []string{"", "memory", "mem;race"} {
		_, err := check.ParseSet(text)
		assert.ErrorIs(t, err, hw.ErrInvalid, text)
	}
}

func TestSuppressions(t *testing.T) {
	for text, hides := range map[string]bool{
		"race:scan.h:42":                  true,
		"race:scan.h:4":                   false,
		"mem:scan":                        false,
		"# race:scan":                     false,
		"\uFEFFversion 1\r\nall:red*\r\n": true,
		"mem,race : (int # known":         true,
	} {
		assert.Equal(t, hides, must(check.ParseSuppressions([]byte(text))).Hides(&race), text)
	}
	for _, text := range []string{"\nversion 2", "\nrace", "\nraces:scan", "\nrace:\xff"} {
		_, err := check.ParseSuppressions([]byte(text))
		require.ErrorIs(t, err, hw.ErrInvalid, text)
		assert.ErrorContains(t, err, "line 2")
	}
}

func FuzzParseSuppressions(f *testing.F) {
	f.Add([]byte("version 1\nmem,race:scan*.h:42 # known\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		list, err := check.ParseSuppressions(text)
		list.Hides(&race)
		if err != nil {
			assert.ErrorIs(t, err, hw.ErrInvalid)
		}
	})
}

func TestSARIFPlacesAFinding(t *testing.T) {
	var text bytes.Buffer
	require.NoError(t, check.WriteSARIF(&text, []check.Finding{race}, "pumice run -- ./a"))
	var log struct {
		Runs []struct {
			Results []struct {
				RuleID    string
				Locations []struct{ PhysicalLocation json.RawMessage }
			}
		}
	}
	require.NoError(t, json.Unmarshal(text.Bytes(), &log))
	result := log.Runs[0].Results[0]
	assert.Equal(t, "race", result.RuleID)
	assert.JSONEq(t, `{"artifactLocation": {"uri": "file:///my%20src/scan.h"}, "region": {"startLine": 42}}`,
		string(result.Locations[0].PhysicalLocation))
}

func ExampleParseSuppressions() {
	known, err := check.ParseSuppressions([]byte("race:histogram*  # lost counts are tolerated"))
	if err != nil {
		panic(err)
	}
	fmt.Println(known.Hides(&check.Finding{Checker: check.Race, Sites: []check.Site{{Kernel: "histogram256"}}}))
	// Output: true
}

// GitHub refuses a whole file in which one location lacks these.
func TestSARIFGivesEveryLocationAFileAndALine(t *testing.T) {
	var text bytes.Buffer
	noSource := check.Finding{Checker: check.Race, Sites: []check.Site{{Kernel: "sum<int>(int*)"}, {}}}
	require.NoError(t, check.WriteSARIF(&text, []check.Finding{noSource}, ""))
	type location struct {
		PhysicalLocation struct {
			ArtifactLocation struct{ URI string }
			Region           struct{ StartLine int }
		}
	}
	var log struct {
		Runs []struct {
			Results []struct{ Locations, RelatedLocations []location }
		}
	}
	require.NoError(t, json.Unmarshal(text.Bytes(), &log))
	result := log.Runs[0].Results[0]
	for uri, l := range map[string]location{"no-source/sum%3Cint%3E": result.Locations[0], "no-source/copy-engine": result.RelatedLocations[0]} {
		assert.Equal(t, uri, l.PhysicalLocation.ArtifactLocation.URI)
		assert.Equal(t, 1, l.PhysicalLocation.Region.StartLine)
	}
}
