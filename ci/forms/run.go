package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/serve"
	"github.com/pumice-gpu/pumice/internal/bytesize"
)

func runJudge(args []string) error {
	folder := os.Getenv("FORMS")
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return errors.New("set FORMS to the folder that is to gather the executed forms")
	}
	config, program, err := parseRun(args)
	if err != nil {
		return err
	}
	machine, err := emu.New(config)
	if err != nil {
		return err
	}
	executed := newExecuted()
	machine.Observe(emu.Observer{Dispatch: executed.add, Count: true})
	cmd := exec.Command(program[0], program[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	served := serve.Run(context.Background(), machine, cmd, serve.Config{Diagnostics: os.Stderr})
	if err := errors.Join(served, machine.Close()); err != nil {
		return err
	}
	return executed.save(folder)
}

func parseRun(args []string) (config emu.Config, program []string, err error) {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	gpu, vram := flags.String("gpu", "", "a target, and how many"), flags.String("vram", "0", "each GPU's memory")
	flags.IntVar(&config.CUs, "cus", 0, "each GPU's compute units")
	flags.DurationVar(&config.Timeout, "timeout", 0, "when to give up")
	if err := flags.Parse(args); err != nil {
		return config, nil, err
	}
	if flags.NArg() == 0 {
		return config, nil, errors.New(usage)
	}
	name, count, counted := strings.Cut(*gpu, ":")
	if counted {
		if _, err := fmt.Sscan(count, &config.GPUs); err != nil {
			return config, nil, fmt.Errorf("--gpu %s: %w", *gpu, err)
		}
	}
	config.GPU, config.FreeRunning = name, true
	config.VRAM, err = bytesize.Parse(*vram)
	return config, flags.Args(), err
}

// executed gathers forms from dispatches.
type executed struct {
	forms map[form]bool
	seen  map[form]bool // whole lines
}

func newExecuted() *executed { return &executed{map[form]bool{}, map[form]bool{}} }

// add leaves out vector instructions that never had an active lane.
func (e *executed) add(d *counters.Dispatch) {
	family := familyOf(d.GPU.Target.String())
	var known constants
	for i := range d.Sites {
		site := &d.Sites[i]
		lastWord := known.step(scalarUseOf(site.Instruction))
		if site.Counts[counters.TotalLanes] > 0 && site.Counts[counters.ActiveLanes] == 0 {
			continue
		}
		if lastWord != "" {
			e.forms[form{family, descriptorForm(lastWord)}] = true
		}
		if line := (form{family, site.Instruction}); !e.seen[line] {
			e.seen[line] = true
			for _, text := range formsOf(site.Instruction) {
				e.forms[form{family, text}] = true
			}
		}
	}
}

func (e *executed) save(folder string) error {
	var lines []string
	for f := range maps.Keys(e.forms) {
		lines = append(lines, f.String()+"\n")
	}
	slices.Sort(lines)
	file, err := os.CreateTemp(folder, "*"+formsExtension)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(lines, ""))
	return errors.Join(err, file.Close())
}
