package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/pumice-gpu/pumice/internal/isa/internal/layout"
	"github.com/pumice-gpu/pumice/internal/isa/internal/llvm"
)

// A symbolTable holds the names that LLVM gives to the values of one field.
type symbolTable struct {
	name, mnemonic string
	field          layout.Field
	values         uint32
	pattern        *regexp.Regexp
}

// symbolTables writes the tables, giving each name the set of designs that have it.
func symbolTables(ctx context.Context, all []*sighting) (string, error) {
	tables := []symbolTable{
		{"hardwareRegisters", "s_getreg_b32", layout.Imm, 64, regexp.MustCompile(`HW_REG_\w+`)},
		{"messages", "s_sendmsg", layout.Imm, 256, regexp.MustCompile(`sendmsg\(MSG.*\)`)},
		{"versions", "s_version", layout.Imm, 256, regexp.MustCompile(`UC_VERSION_\w+`)},
		{"bufferFormats", "tbuffer_load_format_x", layout.DataFormat, 128, regexp.MustCompile(`\[BUF_.*\]`)},
	}
	var b strings.Builder
	for _, table := range tables {
		type symbol struct {
			value uint32
			name  string
		}
		var order []symbol
		designs := map[symbol]uint{}
		for gen, target := range targets {
			o := &oracle{Machine: llvm.Machine{Target: target, Lanes: 64}}
			for _, s := range all {
				if s.target != target || s.name != table.mnemonic {
					continue
				}
				for value := range table.values {
					o.ask(with(s.words, s.format.Fields[table.field], value), func(line llvm.Line) {
						if sym := (symbol{value, table.pattern.FindString(line.Text)}); sym.name != "" {
							if designs[sym] == 0 {
								order = append(order, sym)
							}
							designs[sym] |= 1 << gen
						}
					})
				}
			}
			if err := o.flush(ctx); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(&b, "var %s = symbols{\n", table.name)
		for _, sym := range order {
			fmt.Fprintf(&b, "{0b%013b, %d, %q},\n", designs[sym], sym.value, sym.name)
		}
		b.WriteString("}\n\n")
	}
	return b.String(), nil
}
