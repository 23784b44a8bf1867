package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func disasmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "disasm [flags] FILE",
		Short: "disassemble GPU code",
		Long: "Prints one instruction a line, in LLVM's syntax, and then its address. FILE is a code object, a bundle\n" +
			"(compressed or not), a kpack archive, or a program or library that holds bundles or refers to\n" +
			"archives. A word that is no instruction is shown as .long.",
	}
	flags := cmd.Flags()
	gpu := flags.String("gpu", "", "the target to pick from a bundle, such as gfx942, mi300x or gfx90a:xnack+ (PUMICE_GPU)")
	only := flags.String("kernel", "", "show only the kernel or function of this name")
	cmd.RunE = interruptibly(func(ctx context.Context, con console, args []string) error {
		if len(args) != 1 {
			return usagef("give one file, not %d", len(args))
		}
		objects, err := objectsToDisassemble(args[0], *gpu)
		if err != nil {
			return err
		}
		l := listing{out: bufio.NewWriterSize(con.out, 64<<10), only: *only}
		for _, object := range objects {
			if err := l.object(ctx, object); err != nil {
				return err
			}
		}
		if l.functions == 0 && *only != "" {
			return fmt.Errorf("%s has no kernel or function %q; leave out --kernel to see those that it has", args[0], *only)
		}
		return l.out.Flush()
	})
	return cmd
}

// gpuCount is the end of NAME:COUNT, which other commands take.
var gpuCount = regexp.MustCompile(`:\d+$`)

// objectsToDisassemble reads a file's code for a GPU. A file with code for one target needs no GPU named.
func objectsToDisassemble(path, gpu string) ([]*codeobject.Object, error) {
	data, err := readCode(path)
	if err != nil {
		return nil, err
	}
	file, err := codeobject.Open(data)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	targets := file.Targets()
	if gpu == "" && len(targets) == 1 {
		return file.Select(targets[0])
	}
	if gpu = cmp.Or(gpu, os.Getenv("PUMICE_GPU")); gpu == "" {
		return nil, usagef("%s has code for %v; choose one with --gpu", path, targets)
	}
	gpu = gpuCount.ReplaceAllString(gpu, "")
	if product, err := emu.FindProduct(gpu); err == nil {
		gpu = product.GPU.Target.String()
	}
	want, err := codeobject.ParseTargetID(gpu)
	if err != nil {
		return nil, usageError{err}
	}
	if !slices.Contains(targets, want) {
		// What the user left open is taken from the first code that could be meant.
		for _, t := range targets {
			if slices.Contains(t.Processors(), want.Processor) && cmp.Or(want.XNACK, t.XNACK) == cmp.Or(t.XNACK, want.XNACK) {
				want.XNACK, want.SRAMECC = cmp.Or(want.XNACK, t.XNACK), cmp.Or(want.SRAMECC, t.SRAMECC)
			}
		}
	}
	objects, err := file.Select(want)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return objects, nil
}

// A listing is the disassembly of some code objects.
type listing struct {
	out       *bufio.Writer
	only      string
	functions int // listed so far
	line      []byte
}

func (l *listing) object(ctx context.Context, object *codeobject.Object) error {
	var target *isa.Target
	for _, name := range object.Target.Processors() {
		target = cmp.Or(target, isa.Lookup(name))
	}
	if target == nil {
		return fmt.Errorf("cannot decode %v; docs/isa.md lists the supported targets", object.Target)
	}
	sections, err := object.Text()
	if err != nil {
		return err
	}
	symbols, err := object.AllSymbols()
	if err != nil {
		return err
	}
	symbols = slices.DeleteFunc(slices.Clone(symbols), func(s codeobject.Symbol) bool { return s.Type != elf.STT_FUNC })
	slices.SortStableFunc(symbols, func(a, b codeobject.Symbol) int { return cmp.Compare(a.Offset, b.Offset) })

	// Only kernels record their wave size. Other functions are taken to have that of the first.
	usual, lanes := 64, map[string]int{}
	if target.IsRDNA() {
		usual = 32
	}
	for _, k := range slices.Backward(object.Kernels) {
		usual = k.Descriptor.Lanes()
		lanes[k.Name] = usual
	}
	for _, section := range sections {
		start, end, name := section.Offset, section.Offset+uint64(len(section.Code)), ""
		for _, next := range append(symbols, codeobject.Symbol{Offset: end}) {
			if next.Offset < start || next.Offset > end {
				continue
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			if l.only == "" || l.only == name {
				code := section.Code[start-section.Offset : next.Offset-section.Offset]
				if err := l.function(name, start, code, target, cmp.Or(lanes[name], usual)); err != nil {
					return err
				}
			}
			start, name = next.Offset, next.Name
		}
	}
	return nil
}

func (l *listing) function(name string, addr uint64, code []byte, target *isa.Target, lanes int) error {
	if name != "" {
		l.functions++
		if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' || r == '"' }) {
			name = strings.ReplaceAll(strconv.QuoteToASCII(name), "/", `\x2f`) // lest it look like an instruction's line
		}
		fmt.Fprintf(l.out, "\n%s:\n", name)
	}
	for len(code) > 0 {
		// Like llvm-objdump, leave out the zeros that a linker puts between functions.
		size := (len(code) - len(bytes.TrimLeft(code, "\x00"))) &^ 3
		if size < 8 {
			size = l.instruction(code, target, lanes)
			l.line = fmt.Appendf(l.line, "%*s // %012X\n", max(0, 59-len(l.line)), "", addr)
			if _, err := l.out.Write(l.line); err != nil {
				return err
			}
		}
		code, addr = code[size:], addr+uint64(size)
	}
	return nil
}

// instruction starts a line with the first instruction of code, and returns its size.
func (l *listing) instruction(code []byte, target *isa.Target, lanes int) int {
	l.line = append(l.line[:0], '\t')
	switch in, err := target.Decode(code, lanes); {
	case err == nil:
		l.line = in.Append(l.line)
		return int(in.Size)
	case len(code) >= 4:
		l.line = fmt.Appendf(l.line, ".long 0x%08x", binary.LittleEndian.Uint32(code))
		return 4
	default:
		l.line = fmt.Appendf(l.line, ".byte 0x%02x", code[0])
		return 1
	}
}
