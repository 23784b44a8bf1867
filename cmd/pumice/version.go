package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "print the version",
		Long:  "Prints the version of pumice, and the Go release and platform that it was built with.",
	}
	cmd.RunE = interruptibly(func(_ context.Context, con console, args []string) error {
		if err := noArguments(args); err != nil {
			return err
		}
		version := "(unknown)"
		if build, ok := debug.ReadBuildInfo(); ok {
			version = build.Main.Version
		}
		_, err := fmt.Fprintf(con.out, "pumice %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	})
	return cmd
}
