package console

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/debug"
)

// A value is an integer, and the width that decides its sign and its meaning as a float.
type value struct {
	bits  uint64
	bytes int
}

func valueOf(data []byte) value {
	var word [8]byte
	bytes := copy(word[:], data)
	return value{binary.LittleEndian.Uint64(word[:]), bytes}
}

func (v value) format(letter string) (string, error) {
	unused := 64 - 8*v.bytes
	signed := int64(v.bits<<unused) >> unused
	switch {
	case letter == "":
		return fmt.Sprintf("%#x (%d)", v.bits, signed), nil
	case letter == "x":
		return fmt.Sprintf("%#0*x", 2*v.bytes, v.bits), nil
	case letter == "d":
		return strconv.FormatInt(signed, 10), nil
	case letter == "u":
		return strconv.FormatUint(v.bits, 10), nil
	case letter == "f" && v.bytes == 4:
		return fmt.Sprint(math.Float32frombits(uint32(v.bits))), nil
	case letter == "f" && v.bytes == 8:
		return fmt.Sprint(math.Float64frombits(v.bits)), nil
	}
	return "", fmt.Errorf("%q is not a format for %d bytes; use x, d, u, or for 4 and 8 bytes f", letter, v.bytes)
}

var tokens = regexp.MustCompile(`\$?\w+(\[\d+:\d+\])?|\S`)

// maxTokens also bounds the nesting.
const maxTokens = 1000

// A parser evaluates as it reads, and keeps its first error.
type parser struct {
	*Console
	rest []string
	err  error
}

func (c *Console) evaluate(text string) (value, error) {
	p := parser{Console: c, rest: tokens.FindAllString(text, maxTokens+1)}
	if len(p.rest) > maxTokens {
		return value{}, fmt.Errorf("an expression has at most %d parts", maxTokens)
	}
	v := p.sum()
	if p.err == nil && len(p.rest) > 0 {
		p.err = fmt.Errorf("%q is out of place", p.rest[0])
	}
	return v, p.err
}

func (p *parser) take(token string) bool {
	found := p.err == nil && len(p.rest) > 0 && p.rest[0] == token
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *parser) sum() value {
	for v := p.product(); ; {
		switch {
		case p.take("+"):
			v = value{v.bits + p.product().bits, 8}
		case p.take("-"):
			v = value{v.bits - p.product().bits, 8}
		default:
			return v
		}
	}
}

func (p *parser) product() value {
	v := p.operand()
	for p.take("*") {
		v = value{v.bits * p.operand().bits, 8}
	}
	return v
}

func (p *parser) operand() (v value) {
	switch {
	case p.err != nil:
	case p.take("-"):
		v = value{-p.operand().bits, 8}
	case p.take("*"):
		if addr := p.operand(); p.err == nil {
			var data []byte
			data, p.err = p.session.Memory(debug.Range{Addr: hw.Addr(addr.bits), Size: 8})
			v = valueOf(data)
		}
	case p.take("("):
		v = p.sum()
		if !p.take(")") && p.err == nil {
			p.err = errors.New("a bracket is not closed")
		}
	case len(p.rest) == 0:
		p.err = errors.New("a value is missing")
	default:
		v, p.err = p.lookUp(p.rest[0])
		p.rest = p.rest[1:]
	}
	return v
}

func (c *Console) lookUp(token string) (value, error) {
	if number, err := strconv.ParseUint(token, 0, 64); err == nil {
		return value{number, 8}, nil
	}
	name := strings.TrimPrefix(token, "$")
	if v, builtIn, err := c.builtIn(name); builtIn {
		return v, err
	}
	if v, ok := c.variables[name]; ok {
		return v, nil
	}
	return value{}, fmt.Errorf("%q is no number, register or argument; the source's variables cannot be named", token)
}

func (c *Console) builtIn(name string) (v value, known bool, err error) {
	if register, ok := debug.ParseRegister(name); ok {
		_, lane := c.session.Focus()
		bits, err := c.session.Read(register, lane)
		return value{bits, register.Bytes()}, true, err
	}
	if name == "pc" {
		wave, err := c.session.Wave()
		return value{uint64(wave.PC), 8}, true, err
	}
	digits, isArg := strings.CutPrefix(name, "arg")
	index, err := parseIndex(digits)
	if !isArg || err != nil {
		return value{}, false, nil //nolint:nilerr // it is some other name
	}
	args, err := c.session.Dispatch().Args()
	if err != nil {
		return value{}, true, err
	} else if index >= len(args) {
		return value{}, true, fmt.Errorf("the kernel has %d arguments, counted from 0", len(args))
	}
	return valueOf(args[index].Value), true, nil
}

func (c *Console) parseAddress(text string) (debug.Range, error) {
	text, lds := strings.CutPrefix(strings.TrimSpace(text), "lds:")
	addr, err := c.evaluate(text)
	return debug.Range{LDS: lds, Addr: hw.Addr(addr.bits)}, err
}

var assignment = regexp.MustCompile(`^\$([a-zA-Z_]\w*)\s*=(.*)$`)

func (c *Console) set(_ context.Context, r request) error {
	parts := assignment.FindStringSubmatch(r.args)
	if parts == nil {
		return errors.New("write set $NAME = EXPRESSION")
	}
	if _, builtIn, _ := c.builtIn(parts[1]); builtIn {
		return fmt.Errorf("$%s cannot be changed: the run would no longer repeat", parts[1])
	}
	v, err := c.evaluate(parts[2])
	if err == nil {
		c.variables[parts[1]] = v
	}
	return err
}

func (c *Console) print(_ context.Context, r request) error {
	v, err := c.evaluate(r.args)
	if err != nil {
		return err
	}
	text, err := v.format(r.format)
	if err != nil {
		return err
	}
	return c.printf("%s = %s\n", strings.TrimSpace(r.args), text)
}
