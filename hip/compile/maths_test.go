package compile_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hip/compile"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// operands are tried in every pair, as x and y.
var operands = []float32{0.3, -0.7, 1, 2.5, -3.5, 100.123, 0, 1e-40}

// evaluate gives each expression's value for each pair of operands.
func evaluate(t *testing.T, options compile.Options, header string, expressions []string) map[string][]float64 {
	t.Helper()
	lanes := len(operands) * len(operands)
	var text strings.Builder
	fmt.Fprintf(&text, `#include <%s>
__global__ void k(double *out, const float *in) {
  float x = in[threadIdx.x %% 8], y = in[threadIdx.x / 8], z = 0.25f, f;
  double X = x, Y = y, Z = z, F;
  int i = x * 20000000, j = y * 7, n;
`, header)
	for i, expression := range expressions {
		fmt.Fprintf(&text, "  out[%d + threadIdx.x] = (%s);\n", i*lanes, expression)
	}
	result, err := compile.Compile(t.Context(), compile.Source{Name: "k.hip", Text: []byte(text.String() + "}")}, options)
	require.NoError(t, err)

	machine := must(emu.New(emu.Config{GPU: options.Targets[0], CUs: 2}))
	defer machine.Close()
	sys := must(hip.Open(machine))
	defer sys.Close()
	gpu := sys.Devices()[0]
	stream, out := must(gpu.NewStream()), must(hip.Alloc[float64](gpu, len(expressions)*lanes))
	kernel := must(must(gpu.Load(t.Context(), result.Code)).Kernel("k"))
	require.NoError(t, stream.Launch(kernel, hip.Cover(lanes, lanes), out, must(hip.Upload(t.Context(), stream, operands))))
	values, byName := must(out.Download(t.Context(), stream)), map[string][]float64{}
	for i, expression := range expressions {
		byName[expression] = values[i*lanes : (i+1)*lanes]
	}
	return byName
}

// calls puts each of some names into each form.
func calls(names string, forms ...string) (expressions []string) {
	for name := range strings.FieldsSeq(names) {
		for _, form := range forms {
			expressions = append(expressions, fmt.Sprintf(form, name))
		}
	}
	return expressions
}

func assertClose(t *testing.T, want, got map[string][]float64, tolerance float64) {
	t.Helper()
	for expression, values := range want {
		for lane, want := range values {
			got := got[expression][lane]
			if got != want && !(math.IsNaN(got) && math.IsNaN(want)) && !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
				t.Errorf("%s is %v, not %v, for x=%v and y=%v", expression, got, want, operands[lane%8], operands[lane/8])
				break
			}
		}
	}
}

func maths() (e []string) {
	e = append(e, calls(`acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 fabs floor
		ilogb j0 j1 lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint normcdf normcdfinv rcbrt rint round rsqrt sin sinh sinpi sqrt
		tan tanh tgamma trunc y0 y1 cyl_bessel_i0 cyl_bessel_i1`, "%sf(x)", "%s(X)")...)
	e = append(e, calls("atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder rhypot", "%sf(x, y)", "%s(X, Y)")...)
	e = append(e, calls("fma norm3d rnorm3d", "%sf(x, y, z)", "%s(X, Y, Z)")...)
	e = append(e, calls("ldexp scalbn powi", "%sf(x, j)", "%s(X, j)")...)
	e = append(e, calls("isfinite isinf isnan signbit __cosf __sinf __tanf __expf __exp10f __logf __log2f __log10f __saturatef __fsqrt_rn __frcp_rn", "%s(x)")...)
	e = append(e, calls("fdividef __fdividef __powf __fadd_rn __fmul_rn min max", "%s(x, y)")...)
	e = append(e, calls("__popc __clz __clzll __ffs __brev __brevll abs", "%s(i)")...)
	e = append(e, calls("__mul24 __umul24 __mulhi __umulhi __mul64hi __umul64hi min max", "%s(i, j)")...)
	e = append(e, calls("__sad __usad __byte_perm __funnelshift_l __funnelshift_lc __funnelshift_r __funnelshift_rc", "%s(i, 77 * j, j)")...)
	e = append(e, calls("rn rz rd ru", "__float2int_%s(x)", "__double2ll_%s(X)", "__float2uint_%s(fabsf(x))")...)
	return append(e, "frexpf(x, &n), n", "modf(X, &F), F", "sincosf(x, &z, &f), f", "sincospi(X, &Z, &F), F", "remquof(x, 0.5f, &n), n", "jnf(2, x)",
		"(make_float3(x, y, 2) * make_float3(y, 3, x) + make_float3(1, 1, 1)).z", "sizeof(float3) + 100 * alignof(double3) + 10000 * alignof(ushort4)")
}

// AMD's headers and library judge ours with each library that a user may have.
func TestMathsAgreesWithROCm(t *testing.T) {
	t.Parallel()
	amds := evaluate(t, withROCm(t, "gfx942"), "hip/hip_runtime.h", maths())
	assert.InDelta(t, math.Tanh(0.3), amds["tanhf(x)"][0], 1e-7)
	for name, library := range map[string]string{"whichever is found": "", "conda's": testenv.Installed(t, "rocm63/lib/amdgcn/bitcode")} {
		t.Run(name, func(t *testing.T) {
			options := plain(t, "gfx1201")
			options.Library = library
			assertClose(t, amds, evaluate(t, options, "hip/hip_runtime.h", maths()), 1e-5)
		})
	}
}

func TestDirectedRoundingAgreesWithROCm(t *testing.T) {
	t.Parallel()
	expressions := calls("rn rz rd ru", "__double2float_%s(X / 3)", "__double2float_%s(X * 1e37)", "__double2float_%s(X * 1e-46)",
		"__int2float_%s(i + j)", "__int2float_%s(0x7fffffff - (j & 255))", "__uint2float_%s(i + j)", "__uint2float_%s(j)",
		"__ll2float_%s(i * 77777ll)", "__ull2float_%s(j)", "__ll2double_%s(i * 2147483647ll + j)", "__ull2double_%s(j)",
		"__half_as_ushort(__float2half_%s(x))", "__half_as_ushort(__float2half_%s(x * 30000))")
	assertClose(t, evaluate(t, withROCm(t, "gfx90a"), "hip/hip_fp16.h", expressions), evaluate(t, plain(t, "gfx90a"), "hip/hip_fp16.h", expressions), 0)
}

func narrowMaths(one, two string) (e []string) {
	a, b, pair := one+"(x)", one+"(y)", two+"("+one+"(x), "+one+"(y))"
	e = append(e, calls("hceil hcos hexp hexp10 hexp2 hfloor hlog hlog10 hlog2 hrcp hrint hrsqrt hsin hsqrt htrunc __habs __hneg __hisnan", "float(%s("+a+"))")...)
	e = append(e, calls("__hadd __hsub __hmul __hdiv __hmax __hmin __heq __hne __hlt __hle __hgt __hge __hltu __hgeu", "float(%s("+a+", "+b+"))")...)
	e = append(e, calls("+ - * / < ==", "float("+a+" %s "+b+")")...)
	e = append(e, calls("__hadd2 __hsub2 __hmul2 __h2div __hlt2", "__high2float(%s("+pair+", __lowhigh2highlow("+pair+")))")...)
	return append(e, "__low2float(h2exp("+pair+"))", "float(__hfma("+a+", "+b+", "+a+"))", "sizeof("+two+") + 10 * alignof("+two+")")
}

func TestHalvesAgreeWithROCm(t *testing.T) {
	t.Parallel()
	half := append(narrowMaths("__half", "__half2"), calls("rn rz rd ru", "__half2int_%s(__half(x))")...)
	half = append(half, "__half22float2(__floats2half2_rn(x, y)).y", "__half2float(__hadd_sat(__half(x), __half(y)))", "__half2float(__shfl_xor(__half(x), 1))")
	for header, expressions := range map[string][]string{
		"hip/hip_fp16.h":     half,
		"hip/hip_bf16.h":     append(narrowMaths("__hip_bfloat16", "__hip_bfloat162"), "__bfloat162float(__float2bfloat16(x))"),
		"hip/hip_bfloat16.h": {"float(hip_bfloat16(x) * hip_bfloat16(y))", "hip_bfloat16(x, hip_bfloat16::truncate).data"},
	} {
		t.Run(header, func(t *testing.T) {
			assertClose(t, evaluate(t, withROCm(t, "gfx1100"), header, expressions), evaluate(t, plain(t, "gfx1100"), header, expressions), 0x1p-10)
		})
	}
}

func TestTheHostsHeadersReachTheSameMaths(t *testing.T) {
	t.Parallel()
	got := evaluate(t, plain(t, "gfx942"), "cmath", []string{"std::sin(x)", "std::pow(X, 2)", "std::abs(x)", "sqrtf(x)", "*new (&f) float(x)"})
	assert.InEpsilon(t, math.Sin(float64(operands[5])), got["std::sin(x)"][5], 1e-6)
	assert.InEpsilon(t, 6.25, got["std::pow(X, 2)"][3], 1e-15)
	assert.InEpsilon(t, 3.5, got["std::abs(x)"][4], 1e-15)
}

func TestWithoutALibrary(t *testing.T) {
	t.Parallel()
	options := plain(t, "gfx942")
	options.Library = compile.None
	assert.Equal(t, 1.0, evaluate(t, options, "hip/hip_fp16.h", []string{"rsqrtf(x) * expf(logf(x)) * float(hsqrt(x))"})["rsqrtf(x) * expf(logf(x)) * float(hsqrt(x))"][2])

	source := compile.Source{Name: "k.hip", Text: []byte("__global__ void k(float *p) { *p = tanhf(*p); }")}
	_, err := compile.Compile(t.Context(), source, options)
	require.ErrorIs(t, err, compile.ErrNoLibrary)
	assert.Regexp(t, `^k.hip calls __ocml_tanh_f32 .*none was found; install rocm-device-libs.*$`, err.Error())

	options.Library = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(options.Library, "ocml.bc"), []byte("from the future"), 0o600))
	_, err = compile.Compile(t.Context(), source, options)
	require.ErrorIs(t, err, compile.ErrNoLibrary)
	assert.ErrorContains(t, err, "does not suit clang-22")
}

func TestAHeaderThatNeedsROCmGetsOneLine(t *testing.T) {
	t.Parallel()
	options := plain(t, "gfx942")
	options.Flags = []string{"-idirafter", filepath.Join(withROCm(t, "gfx942").ROCm, "include")}
	_, err := compile.Compile(t.Context(), compile.Source{Name: "k.hip", Text: []byte("#include <hip/hip_runtime_api.h>\n#include <hip/hip_cooperative_groups.h>")}, options)
	assert.Regexp(t, `^compiling k.hip failed:\nhip/\w+.h is not one of the built-in headers; install ROCm.*$`, err)
}
