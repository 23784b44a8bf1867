package interp_test

import (
	"encoding/binary"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/internal/isa"
)

const programsFile = "testdata/programs.txt"

var update = flag.Bool("update", false, "rewrite the encodings in "+programsFile)

// A program is an entry of programsFile. Its code points at the file's lines.
type program struct {
	title, fault string
	target       *isa.Target
	lanes        int
	set, want    []string
	corrected    []string
	code         []*string
}

func readPrograms(t *testing.T) (programs []*program, lines []string) {
	text, err := os.ReadFile(programsFile)
	require.NoError(t, err)
	lines = strings.Split(strings.ReplaceAll(string(text), "\r", ""), "\n")
	var p *program
	for i, line := range lines {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "", "#":
		case "==":
			name, wave64 := strings.CutSuffix(strings.Fields(rest)[0], "/64")
			p = (&program{title: rest, target: isa.Lookup(name), lanes: 64})
			if p.target.IsRDNA() && !wave64 {
				p.lanes = 32
			}
			programs = append(programs, p)
		case "set":
			p.set = append(p.set, strings.Fields(rest)...)
		case "want":
			p.want = append(p.want, strings.Fields(rest)...)
		case "corrected":
			p.corrected = append(p.corrected, rest)
		case "fault":
			p.fault = rest
		default:
			p.code = append(p.code, &lines[i])
		}
	}
	return programs, lines
}

func endProgram(target *isa.Target) []byte {
	if target.Gen >= isa.RDNA3 {
		return []byte{0, 0, 0xB0, 0xBF}
	}
	return []byte{0, 0, 0x81, 0xBF}
}

func TestEncodingsAreLLVMs(t *testing.T) {
	programs, lines := readPrograms(t)
	for _, p := range programs {
		var sources []string
		for _, line := range p.code {
			source, _, _ := strings.Cut(*line, " ; ")
			sources = append(sources, source)
		}
		for i, code := range wavetest.AssembleEach(t, p.target, p.lanes, sources) {
			if want := fmt.Sprintf("%s ; %x", sources[i], code); *update {
				*p.code[i] = want
			} else {
				assert.Equal(t, want, *p.code[i])
			}
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(programsFile, []byte(strings.Join(lines, "\n")), 0o600))
	}
}

var assignment = regexp.MustCompile(`^(mem|lds|vcc|exec|m0|scc|mode|[sva])(\d*)(?:\[(\d+)(:\d+)?\])?=(.*)$`)

// eachCell visits the dwords that an assignment names, with their values.
func eachCell(t *testing.T, m *wavetest.Machine, text string, visit func(cell *uint32, v uint32)) {
	parts := assignment.FindStringSubmatch(text)
	require.NotNil(t, parts, text)
	kind := parts[1]
	register, _ := strconv.Atoi(parts[2])
	index, _ := strconv.Atoi(parts[3])
	if parts[4] != "" {
		register = index
	}
	if kind == "a" {
		register += m.Env.Accum
	}
	for i, value := range strings.Split(strings.Replace(parts[5], "mem", "0,2", 1), ",") {
		var v uint64
		if value != "lane" {
			v = parseNumber(t, value, nil)
		}
		switch {
		case kind == "mem" || kind == "lds":
			p := map[string][]byte{"mem": m.Memory, "lds": m.LDS}[kind][index+4*i:]
			cell := binary.LittleEndian.Uint32(p)
			visit(&cell, uint32(v))
			binary.LittleEndian.PutUint32(p, cell)
		case kind == "vcc" || kind == "exec":
			first := map[string]isa.Reg{"vcc": isa.VCC, "exec": isa.EXEC}[kind]
			visit(&m.SGPR[first], uint32(v))
			visit(&m.SGPR[first+1], uint32(v>>32))
		case len(kind) > 1:
			visit(map[string]*uint32{"m0": &m.SGPR[isa.M0], "scc": &m.SCC, "mode": (*uint32)(&m.Mode)}[kind], uint32(v))
		case kind == "s":
			visit(&m.SGPR[register+i], uint32(v))
		case parts[3] != "" && parts[4] == "":
			visit(&m.Row(register)[index+i], uint32(v))
		default:
			for lane := range m.Env.Lanes {
				if value == "lane" {
					v = uint64(lane)
				}
				visit(&m.Row(register + i)[lane], uint32(v))
			}
		}
	}
}

// correctionsMet is an observer that gathers their rules.
type correctionsMet struct {
	wave.NopObserver
	rules map[string]bool
}

func (met correctionsMet) Before(w *wave.Wave, in *isa.Inst) {
	for _, c := range interp.Corrections() {
		if c.Affects(w, in) {
			met.rules[c.Rule] = true
		}
	}
}

func TestCorrectionsEndAtTheCurrentRevision(t *testing.T) {
	all := interp.Corrections()
	assert.Equal(t, capture.Revision, all[len(all)-1].Revision)
}

func TestPrograms(t *testing.T) {
	programs, _ := readPrograms(t)
	for _, p := range programs {
		t.Run(p.title, func(t *testing.T) {
			var code []byte
			for _, line := range p.code {
				_, digits, _ := strings.Cut(*line, " ; ")
				encoded, err := hex.DecodeString(digits)
				require.NoError(t, err)
				require.NotEmpty(t, encoded, *line)
				code = append(code, encoded...)
			}
			m, it := wavetest.New(p.target, p.lanes, append(code, endProgram(p.target)...)), interp.New()
			for _, text := range p.set {
				eachCell(t, m, text, func(cell *uint32, v uint32) { *cell = v })
			}
			met := correctionsMet{rules: map[string]bool{}}
			m.Env.Hooks, m.Observer = wave.HookEvery, met
			if stop := m.Finish(it); p.fault == "" {
				require.Equal(t, wave.Ended, stop, it.Fault())
			} else {
				require.Equal(t, wave.Faulted, stop)
				require.ErrorContains(t, it.Fault(), p.fault)
			}
			assert.Len(t, met.rules, len(p.corrected))
			for _, part := range p.corrected {
				assert.Contains(t, fmt.Sprint(met.rules), part)
			}
			for _, text := range p.want {
				var got, want []uint32
				eachCell(t, m, text, func(cell *uint32, v uint32) { got, want = append(got, *cell), append(want, v) })
				assert.Equal(t, fmt.Sprintf("%#x", want), fmt.Sprintf("%#x", got), text)
			}
		})
	}
}
