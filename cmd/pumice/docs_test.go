package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func manual(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	return append(pages, "../../README.md")
}

func TestManualUsesFlagsThatExist(t *testing.T) {
	commandLine, seen := regexp.MustCompile("(?m)(?:^ *(?:\\$ |- run: |- )?|`)pumice ([a-z]+)( [^`#\n]*)"), 0
	for _, page := range manual(t) {
		for _, match := range commandLine.FindAllStringSubmatch(string(read(t, page)), -1) {
			c, own := findCommand(match[1]), true
			if c == nil { // prose
				continue
			}
			for word := range strings.FieldsSeq(match[2]) {
				switch name, _, _ := strings.Cut(strings.Trim(word, "[](),.'"), "="); {
				case name == "--":
					own = false
				case slices.Contains(wrappedBy(c), name):
					c, own = findCommand(name), true
				case own && strings.HasPrefix(name, "--") && name != "--help":
					assert.NotNil(t, c.Flags().Lookup(name[2:]), "%s: pumice %s has no %s", page, c.Name(), name)
					seen++
				}
			}
		}
	}
	assert.Greater(t, seen, 50)
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	for _, page := range manual(t) {
		for _, match := range link.FindAllStringSubmatch(string(read(t, page)), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if found, _ := filepath.Glob(target); !assert.NotEmpty(t, found, "%s: %s", page, match[0]) || match[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(string(read(t, target)), -1) {
				anchors = append(anchors, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, match[2], "%s: %s", page, match[0])
		}
	}
}

func TestREADMEShowsRealOutput(t *testing.T) {
	shown := regexp.MustCompile("(?s)```console\n\\$ go run ./cmd/pumice (.*?)\n(.*?)```").FindStringSubmatch(string(read(t, "../../README.md")))
	require.NotNil(t, shown)
	t.Chdir("../..")
	got := pumice(t, strings.Fields(strings.Replace(shown[1], "out:x.bin", "out:"+filepath.Join(t.TempDir(), "x.bin"), 1))...)
	assert.Equal(t, 66, got.status)
	assert.Contains(t, got.err, shown[2])
}
