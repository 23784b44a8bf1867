package hostlimit

import (
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

// cgroupMemory is the lowest limit on this process's memory, or zero if there is none.
func cgroupMemory(root fs.FS) (limit uint64) {
	const unlimited = 1 << 62 // version 1 writes a huge number
	for _, folder := range cgroupFolders(root, "memory") {
		for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
			if n := readNumbers(root, folder, name); len(n) == 1 && n[0] < unlimited && (limit == 0 || n[0] < limit) {
				limit = n[0]
			}
		}
	}
	return limit
}

// cgroupCPUs is how many threads the process's quota keeps busy. GOMAXPROCS never goes below two.
func cgroupCPUs(root fs.FS) int {
	cpus := uint64(math.MaxInt32)
	for _, folder := range cgroupFolders(root, "cpu") {
		n := readNumbers(root, folder, "cpu.max")
		if n == nil {
			n = append(readNumbers(root, folder, "cpu.cfs_quota_us"), readNumbers(root, folder, "cpu.cfs_period_us")...)
		}
		if len(n) == 2 && n[0] > 0 && n[1] > 0 {
			cpus = min(cpus, (n[0]-1)/n[1]+1)
		}
	}
	return int(cpus)
}

// cgroupFolders lists the process's groups for a controller, and their ancestors, in either version of cgroups.
func cgroupFolders(root fs.FS, controller string) (folders []string) {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && !strings.Contains(","+fields[1]+",", ","+controller+",") {
			continue
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			folders = append(folders, path.Join("sys/fs/cgroup", fields[1], group))
			if group == "/" {
				break
			}
		}
	}
	return folders
}

// readNumbers is nil unless the file holds nothing else.
func readNumbers(root fs.FS, folder, name string) (numbers []uint64) {
	text, _ := fs.ReadFile(root, path.Join(folder, name))
	for field := range strings.FieldsSeq(string(text)) {
		n, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}
