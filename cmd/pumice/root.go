package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const overview = `pumice runs AMD GPU code, on a GPU or on a deterministic emulator. "pumice demo" is a first try.

Exit status: 0 success, 1 the work failed, 2 wrong usage, 66 a checker or explore found something.`

// newRoot makes the commands afresh for a command line, since one may run another.
func newRoot(con console, args []string) *cobra.Command {
	root := &cobra.Command{
		Use: "pumice", Long: overview, DisableFlagsInUseLine: true,
		SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
		Args: cobra.ArbitraryArgs, RunE: runRoot,
	}
	root.Flags().Bool("version", false, "print the version")
	root.SetArgs(append([]string{}, args...)) // nil would stand for the process's
	root.SetIn(con.in)
	root.SetOut(con.out)
	root.SetErr(con.err)
	root.SetFlagErrorFunc(flagError)
	root.SetHelpCommand(helpCommand())
	for _, cmd := range commands() {
		cmd.Flags().SortFlags = false
		cmd.SetHelpFunc(printHelp)
		root.AddCommand(cmd)
	}
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		addCompletions(root)
	}
	return root
}

// runRoot is for a command line that names no command.
func runRoot(root *cobra.Command, args []string) error {
	switch {
	case len(args) > 0:
		return unknownCommand(root, args[0])
	case root.Flags().Changed("version"):
		version, _, _ := root.Find([]string{"version"})
		version.SetContext(root.Context())
		return version.RunE(version, nil)
	}
	fmt.Fprint(root.ErrOrStderr(), root.UsageString())
	return exitUsage
}

func unknownCommand(root *cobra.Command, name string) error {
	if near := root.SuggestionsFor(name); len(near) > 0 {
		return usagef("unknown command %q; did you mean %s?", name, strings.Join(near, " or "))
	}
	return usagef("unknown command %q", name)
}

func flagError(cmd *cobra.Command, err error) error {
	if !cmd.HasParent() {
		return usagef("%w; flags go after the command", err)
	}
	return usageError{err}
}

// helpCommand takes the place of cobra's, which succeeds for a command that does not exist.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "explain a command",
		RunE: func(help *cobra.Command, args []string) error {
			cmd, rest, _ := help.Root().Find(args) // the root takes any arguments
			if !cmd.HasParent() && len(rest) > 0 {
				return unknownCommand(cmd, rest[0])
			}
			cmd.InitDefaultHelpFlag()
			return cmd.Help()
		},
	}
}

// printHelp wraps the flags' lines, which cobra's own help does not.
func printHelp(cmd *cobra.Command, _ []string) {
	const width = 110
	fmt.Fprintf(cmd.OutOrStdout(), "Usage: pumice %s\n\n%s\n\nFlags:\n%s", cmd.Use, strings.TrimSpace(cmd.Long), cmd.Flags().FlagUsagesWrapped(width))
}
