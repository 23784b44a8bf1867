package report_test

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
	"github.com/pumice-gpu/pumice/runtime/profile"
	"github.com/pumice-gpu/pumice/runtime/profile/report"
)

//go:generate go run ../../../cmd/pumice gen --bundle-only --cflag -gline-tables-only testdata/tour.hip
//go:embed testdata/tour.hipfb
var tour []byte

var screenshot = flag.String("screenshot", "", "keep the report's picture in this `file`")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// runTour runs each kernel of tour.hip in so many blocks of 64.
func runTour(ctx context.Context, r *report.Report, blocks int, kernels ...string) {
	const n = 256
	machine := must(emu.New(emu.Config{GPU: "mi300x"}))
	defer func() { check(machine.Close()) }()
	sys := must(hip.Open(machine))
	defer func() { check(sys.Close()) }()
	must(sys.Runtime().Count(r.Add))
	gpu := sys.Devices()[0]
	module, stream := must(gpu.Load(ctx, tour)), must(gpu.NewStream())
	out, in := must(hip.Alloc[float32](gpu, 64*blocks)), must(hip.Alloc[float32](gpu, 64*blocks*n))
	for _, name := range kernels {
		check(stream.Launch(must(module.Kernel(name)), hip.Cover(64*blocks, 64), out, in, int32(n)))
	}
	check(stream.Synchronize(ctx))
}

func tourReport(t *testing.T, blocks int) *report.Report {
	r := &report.Report{Title: "pumice run -- ./tour"}
	runTour(t.Context(), r, blocks, "column_sums", "tile_norms", "uneven", "horner", "horner")
	require.NoError(t, r.AddCode(tour))
	return r
}

func written(t *testing.T, write func(io.Writer) error) string {
	var text bytes.Buffer
	require.NoError(t, write(&text))
	return text.String()
}

// marked is the number of the line of tour.hip that ends in a comment.
func marked(comment string) int {
	before, _, _ := strings.Cut(string(must(os.ReadFile("testdata/tour.hip"))), "// "+comment+"\n")
	return 1 + strings.Count(before, "\n")
}

func TestTheWorstLinesAreBlamed(t *testing.T) {
	text := written(t, tourReport(t, 4).WriteText)
	for heading, comment := range map[string]string{"Coalescing": "coalescing", "LDS bank conflicts": "conflicts", "Divergence": "divergence"} {
		assert.Regexp(t, fmt.Sprintf(`%s: .*\n.* tour\.hip:%d `, heading, marked(comment)), text)
	}
	assert.Regexp(t, `horner\n +dispatches +2\n +modelled time`, text)
	assert.NotContains(t, text, "no source lines")
}

func TestOtherCodeOfTheSameNameGivesNoLines(t *testing.T) {
	var r report.Report
	gpu := must(emu.FindProduct("mi300x")).GPU
	for _, instruction := range []string{"s_nop 0", "s_nop 1"} {
		r.Add(&counters.Dispatch{Kernel: "horner", GPU: &gpu, Sites: []counters.Site{{Encoding: 0xbf800000, Instruction: instruction}}})
	}
	require.NoError(t, r.AddCode(tour))
	assert.Equal(t, 2, strings.Count(written(t, r.WriteText), "its code object was not among those given"))
	assert.Error(t, r.AddCode([]byte("no code")))
}

func TestDataFormsAgree(t *testing.T) {
	r := tourReport(t, 4)
	const want = 4 * 64 * 256 * 2 * 4 * 2 // items, steps and operations of two dispatches of horner

	var data struct {
		Times      string
		Dispatches []struct {
			Kernel   string
			Counters map[string]int
		}
	}
	require.NoError(t, json.Unmarshal([]byte(written(t, r.WriteJSON)), &data))
	assert.Equal(t, "modelled", data.Times)
	assert.Equal(t, want/2, data.Dispatches[4].Counters["OPS_F32"])

	rows := must(csv.NewReader(strings.NewReader(written(t, r.WriteCSV))).ReadAll())
	assert.Len(t, rows, 1+5*int(counters.NumCounters))
	assert.Equal(t, []string{"column_sums", "SQ_WAVES", "4"}, []string{rows[1][8], rows[1][14], rows[1][15]})

	p := must(pprof.Parse(strings.NewReader(written(t, r.WritePprof))))
	column, byStack := must(p.SampleIndexByName("OPS_F32")), map[string]int{}
	for _, sample := range p.Sample {
		var stack []string
		for _, line := range sample.Location[0].Line {
			stack = append(stack, fmt.Sprintf("%s:%d", line.Function.Name, line.Line))
		}
		byStack[strings.Join(stack, " ")] += int(sample.Value[column])
	}
	assert.Equal(t, want, byStack["horner:35"])
	assert.Positive(t, byStack[fmt.Sprintf("square:4 tile_norms:%d", marked("conflicts"))])
}

func TestGoToolPprofListsTheSource(t *testing.T) {
	testenv.Long(t) // Go compiles the tool first
	goTool, path := testenv.Tool(t, "go"), filepath.Join(t.TempDir(), "counts.pprof")
	require.NoError(t, os.WriteFile(path, []byte(written(t, tourReport(t, 4).WritePprof)), 0o600))
	listing := testenv.Run(t, goTool, "tool", "pprof", "-sample_index=READ_TRANSACTIONS", "-list=column_sums", path)
	assert.Regexp(t, `[1-9]\d+ +[1-9]\d+ +10: +sum \+= matrix`, string(listing))
}

func TestChromiumShowsTheReport(t *testing.T) {
	chromium, folder := testenv.Tool(t, "chromium"), t.TempDir()
	page := filepath.Join(folder, "report.html")
	open := func(r *report.Report, action ...string) string {
		require.NoError(t, os.WriteFile(page, []byte(written(t, r.WriteHTML)), 0o600))
		return string(testenv.Run(t, chromium, append(action, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
			"--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+filepath.Join(folder, "profile"), "file://"+page)...))
	}
	if *screenshot != "" {
		open(tourReport(t, 1024), "--screenshot="+*screenshot, "--window-size=1130,1130", "--hide-scrollbars")
	}

	const name = `<img src=x onerror="alert(1)">`
	gpu, r := must(emu.FindProduct("mi300x")).GPU, tourReport(t, 4)
	r.Add(&counters.Dispatch{Kernel: name, GPU: &gpu, Counts: counters.Counts{counters.MatrixOpsF16: 1 << 20}})
	dom := open(r, "--dump-dom")
	assert.Equal(t, 5, strings.Count(dom, `<g class="point">`))
	assert.Contains(t, dom, `<code>&lt;img src=x onerror="alert(1)"&gt;</code>`)
	assert.NotContains(t, dom, "<img")
	for _, text := range []string{"Time, modelled", "vector F32 163 TOP/s", "matrix F16 1.31 POP/s", "memory 5.32 TB/s", "sum += matrix[column * n + row];"} {
		assert.Contains(t, dom, text)
	}
	assert.Empty(t, regexp.MustCompile(`href=|url\(|<script|NaN|Inf\b|ZgotmplZ`).FindAllString(dom, -1))
}

// The figures are tera-operations a second from ROCm's pages on each architecture. MI250's there are for two dies.
func TestSpecifiedCeilings(t *testing.T) {
	for product, want := range map[string]map[counters.Counter]float64{
		"mi100": {counters.OpsF64: 11.5, counters.OpsF32: 23.1, counters.MatrixOpsF32: 46.1, counters.MatrixOpsF16: 184.6, counters.MatrixOpsBF16: 92.3},
		"mi250": {
			counters.OpsF64: 45.3 / 2, counters.OpsF32: 90.5 / 2, counters.MatrixOpsF64: 90.5 / 2, counters.MatrixOpsF32: 90.5 / 2,
			counters.MatrixOpsF16: 362.1 / 2, counters.MatrixOpsBF16: 362.1 / 2, counters.MatrixOpsInt: 362.1 / 2,
		},
		"mi300x": {
			counters.OpsF64: 81.7, counters.OpsF32: 163.4, counters.MatrixOpsF64: 163.4, counters.MatrixOpsF32: 163.4, counters.MatrixOpsXF32: 653.7,
			counters.MatrixOpsF16: 1307.4, counters.MatrixOpsBF16: 1307.4, counters.MatrixOpsF8: 2614.9, counters.MatrixOpsInt: 2614.9,
		},
		"mi350x": {counters.MatrixOpsF8: 4600, counters.MatrixOpsF6F4: 9200},
	} {
		gpu := must(emu.FindProduct(product)).GPU
		for counter, tera := range want {
			assert.InEpsilon(t, tera*1e12, report.Specified(&gpu).Operations[counter], 0.005, "%v of %s", counter, product)
		}
	}
	for _, product := range emu.Products() {
		assert.NotZero(t, report.Specified(&product.GPU).Bytes, product.Alias)
	}
}

// The microbenchmarks claim rates from their own idea of their work, which the counters can check.
func TestMeasuredReport(t *testing.T) {
	machine := must(emu.New(emu.Config{GPU: "gfx90a", CUs: 1, VRAM: 16 << 20}))
	defer func() { check(machine.Close()) }()
	var last [counters.NumCounters]float64
	machine.Observe(emu.Observer{Count: true, Dispatch: func(d *counters.Dispatch) {
		for _, c := range []counters.Counter{counters.OpsF16, counters.OpsF32, counters.OpsF64, counters.BytesRead} {
			if d.Counts[c] > 1<<16 {
				last[c] = float64(d.Counts[c]) / (d.End - d.Start).Seconds()
			}
		}
	}})
	gpu, ceilings, err := report.Measure(t.Context(), machine, 0)
	require.NoError(t, err)
	assert.InEpsilon(t, 2*last[counters.BytesRead], ceilings.Bytes, 0.02)
	require.Len(t, ceilings.Operations, 3)
	for counter, rate := range ceilings.Operations {
		assert.InEpsilon(t, last[counter], rate, 0.02, counter)
	}

	var r report.Report
	r.SetMeasured(gpu, ceilings, profile.Summary{{Name: "solve", Calls: 2, Total: time.Millisecond}})
	for _, text := range []string{written(t, r.WriteHTML), written(t, r.WriteText)} {
		assert.Contains(t, text, "Times are measured")
		assert.Contains(t, text, "vector F64")
		assert.NotContains(t, text, "modelled")
	}
	assert.ErrorIs(t, r.WritePprof(io.Discard), report.ErrNoCounters)
}

func ExampleModel() {
	product, _ := emu.FindProduct("mi300x")
	d := counters.Dispatch{GPU: &product.GPU, Grid: [3]uint32{1 << 20, 1, 1}, Block: [3]uint32{256, 1, 1}, Lanes: 64}
	d.Counts[counters.ReadTransactions] = 5_324_800
	fmt.Println(report.Model(&d))
	// Output: {64µs memory}
}

func TestDispatchesBringTheirOwnLines(t *testing.T) {
	var r report.Report
	runTour(t.Context(), &r, 4, "column_sums")
	assert.Contains(t, written(t, r.WriteText), fmt.Sprintf("tour.hip:%d ", marked("coalescing")))
}
