package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/hw/emu"
)

const completionHelp = `Prints a script that completes commands, flags and their values. To install it:

  bash   echo 'source <(pumice completion bash)' >> ~/.bashrc    with the bash-completion package
  zsh    echo 'source <(pumice completion zsh)' >> ~/.zshrc      after compinit
  fish   pumice completion fish > ~/.config/fish/completions/pumice.fish`

// completionCommand takes the place of cobra's, which succeeds for a shell that it does not know.
func completionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "print a script for a shell's Tab key",
		Long:  completionHelp,
	}
	cmd.RunE = interruptibly(func(_ context.Context, con console, args []string) error {
		switch strings.ToLower(strings.Join(args, " ")) {
		case "bash":
			return cmd.Root().GenBashCompletionV2(con.out, true)
		case "zsh":
			return cmd.Root().GenZshCompletion(con.out)
		case "fish":
			return cmd.Root().GenFishCompletion(con.out, true)
		case "powershell":
			return cmd.Root().GenPowerShellCompletionWithDesc(con.out)
		}
		return usagef("name one shell: bash, zsh, fish or powershell")
	})
	return cmd
}

// addCompletions tells cobra the values of the flags and the arguments. It completes all others as names of files.
func addCompletions(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		cmd.ValidArgsFunction = completeArgument
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if values := choices("--" + flag.Name); len(values) > 0 {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, completeValue(flag.Name, values)) // the flag exists, and has none yet
			}
		})
	}
}

func completeValue(flag string, values []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, start string) ([]string, cobra.ShellCompDirective) {
		var earlier string
		if flag == "check" { // which takes a list
			earlier = start[:strings.LastIndex(start, ",")+1]
		}
		return matching(values, earlier, start[len(earlier):]), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeArgument(cmd *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	switch wrapped := wrappedBy(cmd); {
	case len(args) == 0:
		return matching(append(choices(cmd.Name()), wrapped...), "", start), cobra.ShellCompDirectiveDefault
	case slices.Contains(wrapped, args[0]):
		return completeLine(cmd.Context(), append(args, start))
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// completeLine completes a wrapped command line by asking as a shell would. The answer's last line is the directive.
func completeLine(ctx context.Context, words []string) ([]string, cobra.ShellCompDirective) {
	var answer strings.Builder
	run(ctx, console{out: &answer, err: io.Discard}, slices.Concat([]string{cobra.ShellCompRequestCmd}, words))
	lines := strings.Split(strings.TrimSpace(answer.String()), "\n")
	directive, err := strconv.Atoi(strings.TrimPrefix(lines[len(lines)-1], ":"))
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return lines[:len(lines)-1], cobra.ShellCompDirective(directive)
}

// choices are the values of a flag, or of a command's first argument.
func choices(of string) (words []string) {
	switch of {
	case "completion":
		return []string{"bash", "zsh", "fish", "powershell"}
	case "help":
		for _, cmd := range commands() {
			words = append(words, cmd.Name())
		}
		return words
	case "coll":
		return namesOf(colltest.Operations())
	case "--type":
		return namesOf(colltest.Types())
	case "--gpu":
		for _, product := range emu.Products() {
			words = append(words, product.Alias, product.GPU.Target.String())
		}
		return words
	}
	return strings.Fields(map[string]string{
		"--algo":     "ring tree direct",
		"--backend":  "auto emu real",
		"--check":    "mem race uninit wait hazard barrier all",
		"--engine":   "jit avx512 avx2 neon interp",
		"--geometry": "1d 2d 3d 1da 2da 1db",
		"--op":       "sum prod min max avg",
	}[of])
}

func namesOf[T any](values []T) (names []string) {
	for _, value := range values {
		names = append(names, fmt.Sprint(value))
	}
	return names
}

func matching(words []string, prefix, start string) (found []string) {
	for _, word := range words {
		if strings.HasPrefix(word, strings.ToLower(start)) && word != "" {
			found = append(found, prefix+word)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
