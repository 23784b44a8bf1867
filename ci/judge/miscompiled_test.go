package judge

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/ci/judge/internal/randc"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// A miscompilation is a fault of clang 22's, with a proof for each random kernel that meets it.
// docs/random-kernels.md explains the proofs.
type miscompilation struct {
	name    string
	kernels map[int]proof
}

type proof func(*suspect)

var miscompilations = []miscompilation{
	{"StructurizeCFG loses a value", each(wrongIR(beforeStructurizing, afterStructurizing),
		27, 684, 728, 1016, 1271, 1696, 4290, 4334, 4661, 4983, 7022, 7694)},
	{"the optimizer drops a rounding to f16", each(wrongIR(beforeOptimizing, afterOptimizing), 1023)},
	{"an OR with all ones becomes a copy", map[int]proof{
		7307: wrongAssembly(`v_mov_b32_e32 v23, v23`, "v_mov_b32 v23, -1"),
		7528: wrongAssembly(`v_mov_b32_e32 v1, v1\n`, "v_mov_b32 v1, -1\n"),
		// In these a later pass has removed the copy.
		5697: wrongAssembly(`v_or_b32_e32 v5, v22, v12`, "v_or_b32 v5, -1, v12"),
		9228: wrongAssembly(`v_or_b32_e32 v9, 8, v4`, "$0\n v_mov_b32 v10, -1"),
		9538: wrongAssembly(`v_maxmin_i32 v11, v3, v8, v3`, "v_maxmin_i32 v11, -1, v8, v3"),
	}},
	{"a narrowed product gets +0 added", each(wrongAssembly(`(v_fma_mix(lo|hi)_f16 .*), 0\n`, "$1, neg(0)\n"), 710, 1454, 5177, 8371)},
	{"0 - x becomes -x", map[int]proof{
		2122: wrongAssembly(`v_cvt_f64_f32_e64 v\[2:3\], -v0`, "v_sub_f32 v2, 0, v0\n v_cvt_f64_f32 v[2:3], v2"),
		3094: wrongAssembly(`v_add_f16_e64 v3, -v1, -v1`, "v_sub_f16 v3, 0, v1\n v_add_f16 v3, v3, v3"),
		8164: wrongAssembly(`v_cvt_f16_f32_e64 v8, -v1`, "v_sub_f32 v8, 0, v1\n v_cvt_f16_f32 v8, v8"),
		8999: wrongAssembly(`v_rndne_f32_e64 v2, -v0`, "v_sub_f32 v2, 0, v0\n v_rndne_f32 v2, v2"),
	}},
	{"a dot product's addend loses its sign or its upper half", map[int]proof{
		1394: wrongAssembly(`v_dot4_u32_u8 v1, v1, v2, v5`, "v_dot4_u32_u8 v1, v1, v2, 0\n v_sub_nc_u32 v1, v1, v5"),
		6321: wrongAssembly(
			`v_perm_b32 v3, v6, v0,`, "v_mov_b32 v11, v3\n $0", // keeps the addend's upper half
			`v_dot4_u32_u8 v10, v3, v6, v2`,
			"v_dot4_u32_u8 v10, v3, v6, 0\n v_add_co_u32 v10, vcc_lo, v10, v2\n v_add_co_ci_u32 v11, vcc_lo, 0, v11, vcc_lo",
			// The compiler took the sum's upper half for zero in these too.
			`v_ffbh_u32_e32 (v\d), 0\n`, "v_ffbh_u32 $1, v11\n",
			`v_cndmask_b32_e64 v2, 0, v2, s4`, "v_cndmask_b32 v2, v11, v2, s4"),
	}},
	{"a byte's leading zeros are counted in 32 bits", map[int]proof{
		2035: wrongAssembly(`s_flbit_i32_b32 s16, s16`, "s_lshl_b32 s16, s16, 24\n $0"),
	}},
}

func each(p proof, seeds ...int) map[int]proof {
	proofs := map[int]proof{}
	for _, seed := range seeds {
		proofs[seed] = p
	}
	return proofs
}

// compilerBug says what clang gets wrong in a kernel, or is empty.
func compilerBug(seed int) string {
	for _, m := range miscompilations {
		if m.kernels[seed] != nil {
			return m.name
		}
	}
	return ""
}

func TestMiscompiledKernelsAreTheCompilersFault(t *testing.T) {
	testenv.Long(t)
	clang := testenv.Tool(t, "clang-22")
	for _, m := range miscompilations {
		for seed, prove := range m.kernels {
			t.Run(fmt.Sprint("k", seed), func(t *testing.T) {
				t.Parallel()
				s := &suspect{t: t, clang: clang, build: buildFor(seed), kernel: randc.Generate(uint64(seed)), input: randc.Input()}
				s.source = s.write("kernel.c", randc.Program(s.kernel))
				s.want = runOnCPU(t, clang, s.input, append(randc.Flags(), s.source)...)
				prove(s)
			})
		}
	}
}

// wrongAssembly proves that a kernel differs from the CPU only by some instructions. It takes patterns for them,
// each followed by what the source asked for.
func wrongAssembly(repairs ...string) proof {
	return func(s *suspect) {
		assembly := s.compile("-S")
		s.emulate(s.write("kernel.s", assembly), func(g gpu, got []byte) { assert.Error(s.t, s.kernel.Compare(got, s.want), g.engine) })
		for repair := range slices.Chunk(repairs, 2) {
			wrong := regexp.MustCompile(repair[0])
			require.True(s.t, wrong.MatchString(assembly), "the compiler no longer emits %s", wrong)
			assembly = wrong.ReplaceAllString(assembly, repair[1])
		}
		s.emulate(s.write("kernel.s", assembly), func(g gpu, got []byte) { assert.NoError(s.t, s.kernel.Compare(got, s.want), g.engine) })
	}
}

// A stage is a point in the compiler at which a kernel is still LLVM IR.
type stage struct {
	stop   []string // clang's flags
	passes string   // for opt to run then, where clang cannot stop
	resume []string // llc's flags
}

// The optimizer of atomics makes lanes cooperate in divergent code, which workgroup.c cannot do.
const plainAtomics = "-amdgpu-atomic-optimizer-strategy=None"

var (
	beforeOptimizing    = stage{stop: []string{"-emit-llvm", "-Xclang", "-disable-llvm-passes"}}
	afterOptimizing     = stage{stop: []string{"-emit-llvm"}}
	beforeStructurizing = stage{
		stop:   []string{"-mllvm", plainAtomics, "-mllvm", "-stop-after=amdgpu-unify-divergent-exit-nodes"},
		passes: "fix-irreducible,unify-loop-exits",
	}
	afterStructurizing = stage{
		stop:   []string{"-mllvm", plainAtomics, "-mllvm", "-stop-before=amdgpu-annotate-uniform"},
		resume: []string{"-start-before=amdgpu-annotate-uniform"},
	}
)

// wrongIR proves, on the CPU alone, that a kernel goes wrong between two stages. It then shows that the emulator
// gives what the CPU does for the wrong IR.
func wrongIR(before, after stage) proof {
	return func(s *suspect) {
		require.NoError(s.t, s.kernel.Compare(s.runIR(s.ir(before)), s.want), "the earlier IR, on the CPU")
		ir := s.ir(after)
		wrong := s.runIR(ir)
		require.Error(s.t, s.kernel.Compare(wrong, s.want), "the later IR, on the CPU")
		s.emulate(s.resume(after, ir), func(g gpu, got []byte) { assert.NoError(s.t, s.kernel.Compare(got, wrong), g.engine) })
	}
}

// A suspect is one kernel on its way through the compiler.
type suspect struct {
	t           *testing.T
	clang       string
	build       build
	kernel      randc.Kernel
	source      string
	input, want []byte
}

func (s *suspect) write(name, text string) string {
	path := filepath.Join(s.t.TempDir(), name)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *suspect) compile(flags ...string) string {
	text, err := compileForGPU(s.t, s.clang, s.build.target, append(gpuFlags(s.build, s.source), flags...)...)
	require.NoError(s.t, err)
	return string(text)
}

// resume takes IR through the rest of the compiler, and returns the path of an object file.
func (s *suspect) resume(at stage, ir string) string {
	path := s.write("kernel.ll", ir)
	testenv.Run(s.t, testenv.Tool(s.t, "llc-22"), slices.Concat(at.resume, []string{"-mcpu=" + s.build.target, "-filetype=obj", path, "-o", path + ".o"})...)
	return path + ".o"
}

// emulate links assembly or an object file, and runs it on each engine.
func (s *suspect) emulate(path string, check func(g gpu, got []byte)) {
	code, err := compileForGPU(s.t, s.clang, s.build.target, gpuFlags(s.build, path)...)
	require.NoError(s.t, err)
	onEachEngine(s.t, s.build.target, code, func(g gpu) {
		got, err := g.runRandom(s.t.Context(), s.kernel, s.input)
		require.NoError(s.t, err)
		check(g, got)
	})
}

// poisonInPhi is a value that a phi leaves open. Any value may stand for it.
var poisonInPhi = regexp.MustCompile(`\[ (poison|undef), %`)

// ir is the kernel's IR at a stage, with zeros for what is left open, so that both machines give one answer.
func (s *suspect) ir(at stage) string {
	text := s.compile(append([]string{"-S"}, at.stop...)...)
	if module, isYAML := strings.CutPrefix(text, "--- |\n"); isYAML {
		text, _, _ = strings.Cut(module, "\n...\n")
	}
	if at.passes != "" {
		text = string(testenv.Run(s.t, testenv.Tool(s.t, "opt-22"), "-S", "-passes="+at.passes, s.write("kernel.ll", text)))
	}
	return poisonInPhi.ReplaceAllString(text, "[ zeroinitializer, %")
}

var (
	// onlyForGPU matches what IR says of the target, its attributes, address spaces and calling convention.
	onlyForGPU = regexp.MustCompile(`(?m)^ *(target|attributes) .*| #\d+|,? addrspace\(\d\)| amdgpu_kernel|, !absolute_symbol !\d+`)
	// intrinsic matches the lines that declare or call one of the GPU's.
	intrinsic = regexp.MustCompile(`.*@llvm\.amdgcn\..*`)
)

// runIR runs a GPU's IR on the CPU, with no optimization.
func (s *suspect) runIR(ir string) []byte {
	ir = strings.ReplaceAll(onlyForGPU.ReplaceAllString(ir, ""), "addrspacecast ", "bitcast ")
	ir = intrinsic.ReplaceAllStringFunc(ir, strings.NewReplacer("@llvm.", "@", " immarg", "").Replace)
	lanes := 64
	if isa.Lookup(s.build.target).IsRDNA() && !slices.Contains(s.build.flags, "-mwavefrontsize64") {
		lanes = 32
	}
	return runOnCPU(s.t, s.clang, s.input, "-w", "-pthread", "-ffp-contract=off", s.write("kernel.ll", ir), "testdata/workgroup.c",
		"-DKERNEL="+s.kernel.Name, fmt.Sprint("-DLANES=", lanes), fmt.Sprint("-DBLOCK=", randc.Block), fmt.Sprint("-DGROUPS=", randc.Groups),
		fmt.Sprint("-DINPUT_BYTES=", len(s.input)), fmt.Sprint("-DOUTPUT_BYTES=", randc.OutputBytes))
}
