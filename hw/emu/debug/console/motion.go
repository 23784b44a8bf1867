package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/debug"
)

func (c *Console) start(ctx context.Context, _ request) error {
	stop, err := c.session.Restart(ctx)
	if err != nil {
		return err
	}
	return c.report(stop)
}

func (c *Console) run(ctx context.Context, _ request) error {
	if _, err := c.session.Restart(ctx); err != nil {
		return err
	}
	if point := c.session.PointHere(); point != nil {
		return c.report(debug.Stop{Reason: debug.AtPoint, Point: point})
	}
	return forward(debug.Continue)(c, ctx, request{})
}

type action = func(*Console, context.Context, request) error

func forward(motion debug.Motion) action { return move((*debug.Session).Forward, motion) }

func backward(motion debug.Motion) action { return move((*debug.Session).Backward, motion) }

func move(direction func(*debug.Session, context.Context, debug.Motion) (debug.Stop, error), motion debug.Motion) action {
	return func(c *Console, ctx context.Context, r request) error {
		count, err := strconv.Atoi(cmp.Or(r.args, "1"))
		if err != nil || count < 1 {
			return fmt.Errorf("%q is not a number of times", r.args)
		}
		for {
			stop, err := direction(c.session, ctx, motion)
			if err != nil {
				return err
			}
			usual := stop.Reason == debug.Stepped || stop.Reason == debug.AtPoint && motion == debug.Continue
			count--
			if count == 0 || !usual {
				return c.report(stop)
			}
		}
	}
}

func (c *Console) report(stop debug.Stop) error {
	var headline string
	switch stop.Reason {
	case debug.Ended:
		return c.printf("The dispatch ended, after %d wave instructions.\n", c.session.Time())
	case debug.AtStart:
		headline = "At the start.\n"
	case debug.Faulted:
		headline = stop.Fault.Error() + "\n"
	case debug.WaveEnded:
		headline = "This is the wave's last instruction.\n"
	case debug.Interrupted:
		headline = "Interrupted.\n"
	case debug.AtPoint:
		headline = describePoint(stop.Point) + c.watchedValue(stop.Point) + "\n"
	}
	return errors.Join(c.printf("%s", headline), c.showPlace())
}

func describePoint(p *debug.Point) string {
	if p.Code != nil {
		return fmt.Sprintf("Breakpoint %d, %s", p.Number, p.Label)
	}
	return fmt.Sprintf("Watchpoint %d, %s", p.Number, p.Label)
}

func (c *Console) watchedValue(p *debug.Point) string {
	_, lane := c.session.Focus()
	if p.Register != nil {
		if bits, err := c.session.Read(*p.Register, lane); err == nil {
			return fmt.Sprintf(", which holds %#x", bits)
		}
	} else if p.Memory != nil && p.Memory.Size <= 8 {
		if data, err := c.session.Memory(*p.Memory); err == nil {
			return fmt.Sprintf(", which holds %#x", valueOf(data).bits)
		}
	}
	return ""
}

// parseCondition splits "WHAT if CONDITION".
func (c *Console) parseCondition(text string) (what string, where debug.Condition, err error) {
	what, terms, conditional := strings.Cut(" "+text, " if ")
	what = strings.TrimSpace(what)
	if !conditional {
		return what, where, nil
	}
	for term := range strings.SplitSeq(terms, "&&") {
		name, number, _ := strings.Cut(term, "=")
		number = strings.TrimSpace(strings.TrimPrefix(number, "="))
		n, err := parseIndex(number)
		switch strings.ToLower(strings.Trim(name, "$ \t")) {
		case "workgroup", "group", "block":
			where.Workgroup = new([3]uint32)
			*where.Workgroup, err = parseWorkgroup(number)
		case "wave":
			where.Wave = &n
		case "lane":
			where.Lane = &n
			if n >= c.session.Lanes() {
				err = fmt.Errorf("a wave has lanes 0 to %d; thread counts through the workgroup", c.session.Lanes()-1)
			}
		case "thread":
			where.Wave, where.Lane = new(n/c.session.Lanes()), new(n%c.session.Lanes())
		default:
			err = fmt.Errorf("%q is not a condition; compare workgroup, wave, lane or thread with ==", strings.TrimSpace(term))
		}
		if err != nil {
			return "", where, err
		}
	}
	return what, where, nil
}

func parseIndex(text string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return int(n), nil
}

func parseWorkgroup(text string) (id [3]uint32, err error) {
	for i, part := range strings.SplitN(strings.Trim(text, "() "), ",", len(id)) {
		n, err := parseIndex(part)
		if err != nil {
			return id, err
		}
		id[i] = uint32(n)
	}
	return id, nil
}

// parseLine reads [FILE:]LINE.
func parseLine(text string) (file string, line int, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	line, err := parseIndex(text[colon+1:])
	return text[:max(colon, 0)], line, err == nil
}

func (c *Console) addBreakpoint(_ context.Context, r request) error {
	what, where, err := c.parseCondition(r.args)
	if err != nil {
		return err
	}
	var code []hw.Addr
	if expression, ok := strings.CutPrefix(cmp.Or(what, "*$pc"), "*"); ok {
		var addr value
		addr, err = c.evaluate(expression)
		code = []hw.Addr{hw.Addr(addr.bits)}
	} else if file, line, ok := parseLine(what); ok {
		code, err = c.session.FindLine(file, line)
	} else {
		code, err = c.session.FindFunction(what)
	}
	if err != nil {
		return err
	}
	return c.add(debug.Point{Label: strings.TrimSpace(r.args), Where: where, Code: code})
}

func watcher(reads, writes bool) action {
	return func(c *Console, _ context.Context, r request) error {
		what, where, err := c.parseCondition(r.args)
		if err != nil {
			return err
		}
		point := debug.Point{Label: what, Where: where, Reads: reads, Writes: writes}
		if register, ok := debug.ParseRegister(strings.TrimPrefix(what, "$")); ok && !reads {
			point.Register = &register
			return c.add(point)
		}
		// As in gdb, *ADDRESS is the memory at ADDRESS.
		address, size, sized := strings.Cut(strings.TrimPrefix(what, "*"), ",")
		memory, err := c.parseAddress(address)
		memory.Size = 4
		if err == nil && sized {
			var bytes value
			bytes, err = c.evaluate(size)
			memory.Size = bytes.bits
		}
		if err != nil {
			return err
		}
		point.Memory, point.Label = &memory, memory.String()
		return c.add(point)
	}
}

func (c *Console) add(p debug.Point) error {
	added, err := c.session.Add(p)
	if err != nil {
		return err
	}
	return c.printf("%s\n", describePoint(added))
}

func (c *Console) deletePoints(_ context.Context, r request) error {
	var errs []error
	if r.args == "" {
		for _, p := range c.session.Points() {
			errs = append(errs, c.session.Delete(p.Number))
		}
	}
	for word := range strings.FieldsSeq(r.args) {
		number, err := parseIndex(word)
		if err == nil {
			err = c.session.Delete(number)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (c *Console) chooseWave(_ context.Context, r request) (err error) {
	id, lane := c.session.Focus()
	words := strings.Fields(r.args)
	if len(words) > 1 {
		if id.Workgroup, err = parseWorkgroup(strings.Join(words[:len(words)-1], "")); err != nil {
			return err
		}
	}
	if len(words) > 0 {
		if id.Wave, err = parseIndex(words[len(words)-1]); err != nil {
			return err
		}
	}
	if err := c.session.SetFocus(id, lane); err != nil {
		return err
	}
	return c.showPlace()
}

func (c *Console) chooseLane(_ context.Context, r request) error {
	id, _ := c.session.Focus()
	lane, err := parseIndex(r.args)
	if err != nil {
		return err
	}
	return c.session.SetFocus(id, lane)
}
