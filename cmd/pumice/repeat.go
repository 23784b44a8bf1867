package main

import (
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/pumice-gpu/pumice/hw/auto"
	"github.com/pumice-gpu/pumice/internal/served"
)

type commandLineKey struct{}

// withCommandLine remembers a command, for reports to say how to repeat it.
func withCommandLine(ctx context.Context, args []string) context.Context {
	return context.WithValue(ctx, commandLineKey{}, args)
}

func repeatCommand(ctx context.Context) string {
	args, _ := ctx.Value(commandLineKey{}).([]string)
	return shellCommand(args)
}

// shellCommand spells a command of pumice's out for a shell, with the variables that have a part in it.
func shellCommand(args []string) string {
	var words []string
	for _, name := range append(auto.Variables(), served.FaultsVariable) {
		if value := os.Getenv(name); value != "" {
			words = append(words, name+"="+shellWord(value))
		}
	}
	words = append(words, "pumice")
	for _, arg := range args {
		words = append(words, shellWord(arg))
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
