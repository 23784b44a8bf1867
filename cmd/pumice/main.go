// Pumice runs AMD GPU code: on a GPU through the Linux driver, or on a deterministic emulator.
// Run "pumice help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func commands() []*cobra.Command {
	return []*cobra.Command{
		demoCommand(),
		infoCommand(),
		launchCommand(),
		genCommand(),
		runCommand(),
		nodeCommand(),
		profileCommand(),
		mergeCommand(),
		smiCommand(),
		collCommand(),
		conformCommand(),
		exploreCommand(),
		replayCommand(),
		debugCommand(), dapCommand(),
		disasmCommand(),
		imageCommand(),
		doctorCommand(),
		completionCommand(),
		versionCommand(),
	}
}

func main() {
	os.Exit(run(context.Background(), console{in: os.Stdin, out: os.Stdout, err: os.Stderr}, os.Args[1:]))
}

// interruptible gives a context that ends at the first interrupt, so that a command can clean up. The
// second interrupt ends the process.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
