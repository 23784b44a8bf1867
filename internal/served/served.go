// Package served is what a program can know of, and say to, a pumice run that serves it. It needs no emulator.
package served

import (
	"fmt"
	"os"
)

const (
	// Folder holds what only an emulated machine has.
	Folder = "/sys/devices/pumice"
	// FaultsFile declares that whoever opens it is going to make the GPU fault on purpose.
	FaultsFile = Folder + "/expect-faults"
	// FaultsVariable does the same for each process that starts with it set to 1.
	FaultsVariable = "PUMICE_EXPECT_FAULTS"
	// SeedFile has the machine's seed.
	SeedFile = Folder + "/seed"
	// ReportFile exists under --job-reports. Whoever opens it takes over the findings and faults so far.
	ReportFile = Folder + "/report"
)

// ExpectFaults declares that this process will make the GPU fault. Outside a run it does nothing.
func ExpectFaults() { _, _ = os.ReadFile(FaultsFile) }

const (
	// NodeFile exists on a machine of several nodes. It has the number of the reader's node, and how many there are.
	NodeFile = Folder + "/node"
	// NodeVariable has that number too, in a program that pumice node has started.
	NodeVariable = "PUMICE_NODE"
	// FirstNodeMark plus a node's number is the soft RLIMIT_LOCKS of the processes on it. Linux ignores that limit, but
	// children inherit it whatever becomes of their environment.
	FirstNodeMark = 0x70756d6963650000
)

// Node is where this process is. Outside a run of several nodes, that is 0 of 1.
func Node() (node, nodes int) {
	text, _ := os.ReadFile(NodeFile) // empty if there is none
	if _, err := fmt.Sscan(string(text), &node, &nodes); err != nil {
		return 0, 1
	}
	return node, nodes
}
