package text

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "a": "a", "\xef\xbb\xbfa": "a", "\xff\xfea\x00\xe9\x00": "aé", "\xfe\xff\x00a": "a",
		"caf\xe9": "caf\xe9", "\xef\xbb\xbfcaf\xe9": "caf\xe9", // a string in a source keeps its bytes
	} {
		assert.Equal(t, want, string(Decode([]byte(saved))), "%q", saved)
	}
}

func TestLines(t *testing.T) {
	assert.Equal(t, []string{"a", "b", "", "c", "d"}, slices.Collect(Lines("a\r\nb\r\rc\nd")))
}
