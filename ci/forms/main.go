// Forms finds the opcodes, modifiers and buffer descriptors in shipped code that no judge has executed.
//
//	forms run [--gpu NAME[:COUNT]] [--cus N] [--vram SIZE] [--timeout DURATION] -- PROGRAM [ARG...]
//	forms unjudged FOLDER FILE...
//
// The first stands in for pumice run, under a program that checks its own results. If that passes, the forms that it
// executed go to a new file in the folder that $FORMS names. The second lists the forms in code objects and libraries
// that are in no file of that folder.
package main

import (
	"errors"
	"log"
	"os"
	"os/exec"
)

const usage = "usage: forms run [FLAGS] -- PROGRAM [ARG...], or forms unjudged FOLDER FILE [FILE...]"

func main() {
	log.SetFlags(0)
	log.SetPrefix("forms: ")
	var err error
	switch args := os.Args[1:]; {
	case len(args) > 1 && args[0] == "run":
		err = runJudge(args[1:])
	case len(args) > 2 && args[0] == "unjudged":
		err = listUnjudged(os.Stdout, args[1], args[2:])
	default:
		err = errors.New(usage)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		log.Fatal(err)
	}
}
