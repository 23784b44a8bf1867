package jit

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInstalledCodeIsNotWritable(t *testing.T) {
	var u unit
	require.NoError(t, u.install([]byte{0xc3}))
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	var found string
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var permissions string
		_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &permissions)
		require.NoError(t, err)
		assert.NotContains(t, permissions, "wx", line)
		if start <= u.text && u.text < end {
			found = permissions
		}
	}
	assert.Equal(t, "r-xp", found)
	runtime.KeepAlive(&u)
}
