package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hw/real"
)

// A verdict is how one of the doctor's checks ended.
type verdict string

const (
	works   verdict = "ok"
	absent  verdict = "absent"
	limited verdict = "warning"
	broken  verdict = "FAILED"
)

// A finding is one line of the doctor's report.
type finding struct {
	Subject string  `json:"subject"`
	Verdict verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

type doctorReport struct {
	Version  int       `json:"version"`
	Findings []finding `json:"findings"`
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [--json]",
		Short: "say whether this host can use its GPUs and pumice run, and why not",
		Long: "Opens the host's AMD GPUs, and runs a small client under \"pumice run\". Each failure names its cause\n" +
			"and a remedy. The exit status is 1 if one of them fails; a host without a GPU is not a failure.",
	}
	flags := cmd.Flags()
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = interruptibly(func(ctx context.Context, con console, args []string) error {
		if err := noArguments(args); err != nil {
			return err
		}
		findings := append(examineGPUs(), examineRun(ctx))
		if err := printFindings(con, findings, *asJSON); err != nil {
			return err
		}
		for _, f := range findings {
			if f.Verdict == broken {
				return exitFailed
			}
		}
		return nil
	})
	return cmd
}

func printFindings(con console, findings []finding, asJSON bool) error {
	if asJSON {
		return writeJSON(con.out, doctorReport{1, findings})
	}
	table := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Subject, f.Verdict, f.Detail)
	}
	return table.Flush()
}

func examineGPUs() []finding {
	const subject = "GPU"
	client, err := real.Backend{}.Open()
	if errors.Is(err, real.ErrNoDriver) {
		return []finding{{subject, absent, err.Error()}}
	} else if err != nil {
		return []finding{{subject, broken, err.Error()}}
	}
	var findings []finding
	for _, gpu := range client.Topology().GPUs {
		f := finding{subject, works, fmt.Sprintf("%v at node %d, %d compute units", gpu.Target, gpu.Node, gpu.ComputeUnits)}
		if available, err := client.Available(gpu.ID); err != nil {
			f.Verdict, f.Detail = broken, f.Detail+": "+err.Error()
		} else {
			f.Detail += fmt.Sprintf(", %d of %d MiB free", available>>20, gpu.VRAMBytes>>20)
		}
		findings = append(findings, f)
	}
	host, err := real.Survey()
	if err != nil {
		host.Hidden = append(host.Hidden, err)
	}
	findings = append(findings, finding{"driver", works, describeDriver(host)})
	for _, reason := range host.Hidden {
		findings = append(findings, finding{subject, limited, reason.Error()})
	}
	if err := client.Close(); err != nil {
		findings = append(findings, finding{subject, broken, err.Error()})
	}
	return findings
}

// examineRun has this program serve itself, which takes all that the mechanism needs from the host.
func examineRun(ctx context.Context) finding {
	const subject = "pumice run"
	if runtime.GOOS != "linux" {
		return finding{subject, absent, "it needs Linux"}
	}
	self, err := os.Executable()
	if err != nil {
		return finding{subject, broken, err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client := exec.CommandContext(ctx, self, "run", "--", self, "info", "--backend", "real")
	client.WaitDelay = time.Second
	_, err = client.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return finding{subject, broken, strings.Join(strings.Fields(strings.TrimPrefix(string(exit.Stderr), "pumice run: ")), " ")}
	} else if err != nil {
		return finding{subject, broken, err.Error()}
	}
	return finding{subject, works, "a client opened the emulated /dev/kfd"}
}
