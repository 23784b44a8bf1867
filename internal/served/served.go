// Package served is what a program can know of, and say to, a pumice run that serves it. It needs no emulator.
package served

import "os"

const (
	// Folder holds what only an emulated machine has.
	Folder = "/sys/devices/pumice"
	// FaultsFile declares that whoever opens it is going to make the GPU fault on purpose.
	FaultsFile = Folder + "/expect-faults"
	// FaultsVariable does the same for each process that starts with it set to 1.
	FaultsVariable = "PUMICE_EXPECT_FAULTS"
)

// ExpectFaults declares that this process will make the GPU fault. Outside a run it does nothing.
func ExpectFaults() { _, _ = os.ReadFile(FaultsFile) }
