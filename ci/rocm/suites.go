//go:build linux

package main

import (
	"regexp"

	"github.com/pumice-gpu/pumice/ci/rocm/stack"
)

const libexec = "/usr/libexec/rocm/"

var usualTargets = []string{"gfx942", "gfx1100"}

var suites = []*suite{
	{
		name: "rocblas", stack: stack.ROCm72, packages: []string{"librocblas5-tests"}, shared: []string{"libopenblas0-serial"},
		targets: usualTargets, cases: 300,
		harness: records{
			gtest: gtest{programs: libexec + "librocblas5-tests/rocblas-test"},
			data:  "/usr/share/librocblas5-tests/data/rocblas_gtest.data",
			size:  576, header: 592, trailer: "ROCblas", groupRecord: rocblasGroup,
		},
	},
	{
		name: "hipblaslt", stack: stack.ROCm72, packages: []string{"libhipblaslt1-tests"},
		targets: []string{"gfx90a", "gfx1100"}, cases: 300,
		harness: records{
			gtest: gtest{programs: libexec + "libhipblaslt1-tests/hipblaslt-test"},
			data:  "/usr/share/hipblaslt/*/test/hipblaslt_gtest.data",
			size:  4072, header: 4092, trailer: "HIPblaslT", prefix: "_/matmul", groupRecord: hipblasltGroup,
		},
	},
	{
		name: "rocsolver", stack: stack.ROCm72, packages: []string{"librocsolver0-tests"}, shared: []string{"libopenblas0-serial"},
		targets: usualTargets, cases: 300,
		harness: gtest{programs: libexec + "librocsolver0-tests/rocsolver-test", group: rocsolverGroup},
	},
	{
		name: "rocsparse", stack: stack.ROCm72, packages: []string{"librocsparse1-tests"},
		targets: usualTargets, cases: 300,
		harness: records{
			gtest: gtest{programs: libexec + "librocsparse1-tests/rocsparse-test"},
			data:  "/usr/share/librocsparse1-tests/data/rocsparse_test.data", folderVariable: "ROCSPARSE_CLIENTS_TEST_DATA_DIR",
			size: 800, header: 820, trailer: "ROCsparse", groupRecord: rocsparseGroup,
		},
	},
	{
		name: "rocfft", stack: stack.ROCm72, packages: []string{"librocfft0-tests"},
		targets: usualTargets, cases: 200,
		env: []string{"ROCFFT_RTC_CACHE_PATH=" + kernelCache + "/rocfft.db"},
		harness: gtest{
			programs: libexec + "librocfft0-tests/rocfft-test",
			// The seed decides which cases exist. Left alone, a case skips itself when the library returns an error.
			flags: []string{"--seed", "1", "--skip_runtime_fails", "0"},
			group: rocfftGroup,
		},
	},
	{
		name: "rocrand", stack: stack.ROCm72, packages: []string{"librocrand1-tests"},
		targets: usualTargets, cases: 250,
		harness: gtest{programs: libexec + "librocrand1-tests/test_*", group: rocrandGroup},
	},
	{
		name: "rocprim", stack: stack.ROCm72, packages: []string{"librocprim-tests"},
		targets: usualTargets, cases: 250,
		env:       []string{"LD_LIBRARY_PATH=" + libexec + "librocprim-tests"},
		sampleEnv: []string{"ROCPRIM_TEST_RUNS=1"},
		harness:   gtest{programs: libexec + "librocprim-tests/test_*", group: rocprimGroup, caseless: regexp.MustCompile(`no_half_operators`)},
	},
	{
		name: "rocthrust", stack: stack.ROCm72, packages: []string{"librocthrust-tests"},
		targets: usualTargets, cases: 250,
		harness: thrust{},
	},
	{
		name: "rocwmma", stack: stack.ROCm72, packages: []string{"librocwmma-tests-validate", "librocwmma-tests"},
		targets: usualTargets, cases: 800,
		harness: gtest{
			programs: libexec + "librocwmma-tests/*_*", group: rocwmmaGroup,
			unsampled:  regexp.MustCompile(`/(contamination|fill|float|io|layout|load|map|pack|unpack|transforms|tuple|vector)_\w*test$`),
			longParams: true, declines: regexp.MustCompile(`, SKIPPED$`),
		},
	},
	{
		name: "ck", stack: stack.ROCm72, packages: []string{"libcomposable-kernel-dev"},
		shared: []string{"libgtest-dev", "hipcc", "libamdhip64-dev"}, prepare: buildConvolutions, prepared: ckTests,
		targets: []string{"gfx90a", "gfx1100"}, cases: 300,
		harness: gtest{programs: convolutions, group: bySuite},
	},
	{
		name: "miopen", stack: stack.ROCm72, packages: []string{"libmiopen1-tests"}, shared: []string{"librocrand-dev"},
		targets: usualTargets, cases: 400,
		env:     []string{"MIOPEN_CUSTOM_CACHE_DIR=" + kernelCache + "/miopen"},
		harness: gtest{programs: libexec + "libmiopen1-tests/miopen_gtest", group: miopenGroup},
	},
	{
		name: "rccl", stack: stack.ROCm72, packages: []string{"librccl1-tests"},
		targets: usualTargets, gpus: 2, cases: 16,
		env:       []string{"UT_MIN_GPUS=2", "UT_TIMEOUT_US=600000000"},
		sampleEnv: []string{"UT_PROCESS_MASK=1"}, // one process drives both GPUs
		harness:   gtest{programs: libexec + "librccl1-tests/rccl-UnitTests", group: rcclGroup},
	},
	{
		name: "rocr", stack: stack.ROCm72, shared: []string{"libhwloc15", "rocminfo", "amd-smi"},
		prepare: unpackROCrTests, prepared: rocrTests,
		targets: usualTargets, gpus: 2, cases: 200,
		env:      []string{"ROCRTST_KERNELS_PATH=" + rocrTests, "LD_LIBRARY_PATH=" + rocrTests},
		harness:  gtest{programs: rocrTests + "/rocrtst64", group: rocrGroup},
		provokes: regexp.MustCompile(`Queue_Validation_|Write_Index_`),
	},
	{
		name: "opencl", stack: stack.ROCm72, packages: []string{"piglit"}, shared: []string{"rocm-opencl-icd"},
		targets: usualTargets, cases: 250,
		harness: piglit{},
	},
	{
		name: "llama", stack: stack.ROCm64, packages: []string{"llama.cpp-tests", "libggml0-backend-hip"},
		targets: []string{"gfx90a", "gfx1100"}, cases: 300,
		harness: llama{},
	},
}
