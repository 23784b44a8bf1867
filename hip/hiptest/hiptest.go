// Package hiptest gives a test a GPU. The PUMICE_* variables choose it, so the same test runs on a card
// where there is one, and on the emulator elsewhere:
//
//	PUMICE_GPU=gfx1100 PUMICE_SEED=7 go test ./...
package hiptest

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/runtime/profile"
)

// patience is how long work may still run when a test ends.
const patience = 30 * time.Second

// Device is the first device of [System].
func Device(tb testing.TB, defaults ...string) *hip.Device {
	tb.Helper()
	return System(tb, defaults...).Devices()[0]
}

// System opens a machine for the length of a test. When the test ends, it fails if a stream was lost and no
// call said so, if work does not finish, or if anything was left unclosed; it names the line that made that.
// It also fails with whatever the checkers of "check=all" or PUMICE_CHECK find.
// What kernels print goes to the test's output.
//
// Each default is a machine flag, such as "gpu=gfx90a:2" or "cus=4", for which the variable is not set.
func System(tb testing.TB, defaults ...string) *hip.System {
	tb.Helper()
	return open(tb, readOptions(tb, defaults))
}

func readOptions(tb testing.TB, defaults []string) (options auto.Options) {
	tb.Helper()
	for _, setting := range defaults {
		name, value, _ := strings.Cut(strings.TrimPrefix(setting, "--"), "=")
		if err := options.Set(name, value); err != nil {
			tb.Fatalf("hiptest: %s: %v", setting, err)
		}
	}
	if err := options.LoadEnv(); err != nil {
		tb.Fatalf("hiptest: %v", err)
	}
	return options
}

func open(tb testing.TB, options auto.Options) *hip.System {
	tb.Helper()
	options.Logger = slog.New(slog.NewTextHandler(tb.Output(), nil))
	backend, err := auto.New(options)
	if err != nil {
		tb.Fatalf("hiptest: %v", err)
	}
	sys, err := hip.Open(backend, hip.Options{Stdout: tb.Output(), Stderr: tb.Output(), RecordOrigins: true, Tracer: startTracer(tb, &options)})
	if err != nil {
		tb.Fatalf("hiptest: %v", errors.Join(err, backend.Close()))
	}
	tb.Cleanup(func() {
		tb.Helper()
		audit(tb, sys)
		if machine, emulated := backend.(*emu.Machine); emulated {
			for _, finding := range machine.Findings() {
				tb.Errorf("hiptest: %v", finding)
			}
			if dropped := machine.DroppedFindings(); dropped > 0 {
				tb.Errorf("hiptest: %d more findings were dropped", dropped)
			}
		}
		if err := backend.Close(); err != nil {
			tb.Errorf("hiptest: %v", err)
		}
	})
	return sys
}

// startTracer gives each test a trace of its own, with the test's name before the extension.
func startTracer(tb testing.TB, options *auto.Options) *profile.Tracer {
	tb.Helper()
	if options.Trace == "" {
		return nil
	}
	extension, name := filepath.Ext(options.Trace), regexp.MustCompile(`[^\pL\pN._-]`).ReplaceAllString(tb.Name(), "_")
	tracer, err := profile.New(profile.Options{Path: strings.TrimSuffix(options.Trace, extension) + "." + name + extension, SampleEvery: options.Sample})
	if err != nil {
		tb.Fatalf("hiptest: %v", err)
	}
	tb.Cleanup(func() {
		if err := tracer.Close(); err != nil {
			tb.Errorf("hiptest: %v", err)
		}
	})
	return tracer
}

func audit(tb testing.TB, sys *hip.System) {
	tb.Helper()
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("work is still running"))
	defer cancel()
	unseen, unclosed, failed := sys.Unseen(ctx), sys.Unclosed(), tb.Failed()
	if err := sys.Close(); errors.Is(err, hip.ErrClosed) {
		return // the test took charge
	} else if err != nil {
		tb.Errorf("hiptest: %v", err)
	}
	if unseen != nil {
		tb.Errorf("hiptest: the test did not notice: %v", unseen)
	}
	if len(unclosed) > 0 && !failed {
		tb.Errorf("hiptest: not closed:\n\t%s", strings.Join(unclosed, "\n\t"))
	}
}
