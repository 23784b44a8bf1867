package hostlimit

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestCgroupLimits(t *testing.T) {
	tree := func(files map[string]string) fstest.MapFS {
		root := fstest.MapFS{}
		for path, text := range files {
			root[path] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		return root
	}
	unified := tree(map[string]string{
		"proc/self/cgroup":             "0::/a/b",
		"sys/fs/cgroup/a/b/memory.max": "max",
		"sys/fs/cgroup/a/b/cpu.max":    "max 100000",
		"sys/fs/cgroup/a/memory.max":   "1048576",
		"sys/fs/cgroup/a/cpu.max":      "150000 100000",
	})
	assert.EqualValues(t, 1<<20, cgroupMemory(unified))
	assert.Equal(t, 2, cgroupCPUs(unified))

	legacy := tree(map[string]string{
		"proc/self/cgroup":                            "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1",
		"sys/fs/cgroup/memory/memory.limit_in_bytes":  "9223372036854771712",
		"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "50000",
		"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
	})
	assert.Zero(t, cgroupMemory(legacy))
	assert.Equal(t, 1, cgroupCPUs(legacy))
}
