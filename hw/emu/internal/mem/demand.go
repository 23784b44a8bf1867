package mem

import "slices"

// Kernels that stride or gather across an array ask for a new window at almost every access. Once those requests have
// cost as much as fetching all that lies between them, that is fetched. Later phases give it one wide line, so that one window covers it.

// What a request is reckoned to cost, in bytes fetched. One for many pages is refused until it has been earned, and the
// interpreter then takes the instruction.
const (
	requestCost     = 8 << 10
	interpreterCost = 32 << 10
)

// mostDemands bounds the searches here.
const mostDemands = 16

// A demand is the requests of one kind that a phase has made of one mapping.
type demand struct {
	bounds span
	access Access
	hull   span
	cost   uint64
}

func (d *demand) isEarned() bool { return d.cost >= d.hull.size() }

// demand gives what should be fetched for a request, or false if nothing should. It needs the lock.
func (c *Cache) demand(wanted, bounds span, access Access) (span, bool) {
	isSmall := wanted.size() <= blockSize
	i := slices.IndexFunc(c.demands, func(d demand) bool { return d.bounds == bounds && d.access == access })
	switch {
	case i >= 0:
	case len(c.demands) == mostDemands:
		return wanted, isSmall
	default:
		i = len(c.demands)
		c.demands = append(c.demands, demand{bounds: bounds, access: access, hull: wanted})
	}
	d := &c.demands[i]
	d.hull = d.hull.union(wanted)
	d.cost += requestCost
	if !isSmall {
		d.cost += interpreterCost
	}
	if d.isEarned() {
		return d.hull, true
	}
	return wanted, isSmall || d.cost >= wanted.size()*mostDemands
}

// isWorthKeeping reports whether a wide line is in full use.
func (c *Cache) isWorthKeeping() bool {
	return slices.ContainsFunc(c.demands, func(d demand) bool {
		l := c.lines[d.hull.start&^(lineSize-1)]
		return d.isEarned() && l != nil && l.size() > lineSize
	})
}

// wantsWiderLine reports whether something has been earned that no line covers.
func (c *Cache) wantsWiderLine() bool {
	return slices.ContainsFunc(c.demands, func(d demand) bool {
		l := c.lines[d.hull.start&^(lineSize-1)]
		return d.isEarned() && l != nil && !l.covers(d.hull)
	})
}

// reviewDemands chooses the wide lines of later phases. One stays until a phase uses it without earning it.
func (c *Cache) reviewDemands() {
	for _, l := range c.held {
		if !slices.ContainsFunc(c.demands, func(d demand) bool { return d.isEarned() && d.hull.overlaps(l.span) }) {
			c.wide = slices.DeleteFunc(c.wide, l.overlaps)
		}
	}
	for _, d := range c.demands {
		s := span{d.hull.start &^ (lineSize - 1), (d.hull.end + lineSize - 1) &^ (lineSize - 1)}
		if !d.isEarned() || s.size() == lineSize || d.hull.size() <= blockSize {
			continue
		}
		for _, w := range c.wide {
			if w.overlaps(s) {
				s = s.union(w)
			}
		}
		c.wide = append(slices.DeleteFunc(c.wide, s.overlaps), s)
	}
	c.demands, c.wide = c.demands[:0], slices.Delete(c.wide, 0, max(len(c.wide)-mostDemands, 0))
}

// widen gives the span of the line that is to hold an ordinary line's.
func (c *Cache) widen(s span) span {
	i := slices.IndexFunc(c.wide, s.overlaps)
	if i < 0 {
		return s
	}
	available := c.room
	for _, l := range c.vacant {
		available += l.size()
	}
	if c.wide[i].size() > available {
		c.wide = slices.Delete(c.wide, i, i+1)
		return s
	}
	return c.wide[i]
}
