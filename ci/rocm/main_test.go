//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCommandLine(t *testing.T) {
	t.Setenv("ROCM_ROOTS", t.TempDir())
	for args, want := range map[string]struct {
		status int
		says   string
	}{
		"--help":                      {0, "--shard I/N"},
		"run --help":                  {0, "--shard I/N"},
		"list":                        {0, "rocsolver"},
		"":                            {2, "a verb is needed"},
		"judge":                       {2, `no verb "judge"`},
		"run":                         {2, "name a suite"},
		"install cublas":              {2, `no suite "cublas"`},
		"run rocblas --shard 3/2":     {2, "not I/N"},
		"run rocblas --cases 0":       {2, "must be positive"},
		"run rocblas --all --cases 5": {2, "takes no --cases"},
		"run rocblas --match (":       {2, "missing closing )"},
		"run rocBLAS":                 {1, "go run ./ci/rocm install rocblas"},
	} {
		var said strings.Builder
		assert.Equal(t, want.status, execute(t.Context(), strings.Fields(args), &said, &said), args)
		assert.Contains(t, said.String(), want.says, args)
	}
}
