//go:build linux && (amd64 || arm64)

package intercept

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// A field is the offset of 32 bits in struct seccomp_data.
type field uint32

const (
	callNumber   field = 0
	architecture field = 4
	pc           field = 8
)

func argument(index int) field { return field(16 + 8*index) }

// high is the upper half of an address or argument.
func (f field) high() field { return f + 4 }

// A test holds if (value & mask) - minus lies between from and to. The arithmetic wraps.
type test struct {
	value, minus field // the call's number stands for no minus
	mask         uint32
	from, to     int64
}

func (f field) in(from, to int64) test { return test{value: f, mask: ^uint32(0), from: from, to: to} }

func (f field) is(value int64) test { return f.in(value, value) }

func (f field) has(mask uint32, value int64) test {
	return test{value: f, mask: mask, from: value, to: value}
}

func (f field) near(other field, reach int64) test {
	return test{value: f, minus: other, mask: ^uint32(0), from: -reach, to: reach}
}

// A rule gives a verdict if all its tests hold.
type rule struct {
	verdict uint32
	tests   []test
}

// rules are tried in order for the call of their number. A call that meets none is allowed.
type rules map[uint32][]rule

func (r rules) notify(call uint32, tests ...test) {
	r[call] = append(r[call], rule{unix.SECCOMP_RET_USER_NOTIF, tests})
}

func (r rules) refuse(call uint32, errno unix.Errno, tests ...test) {
	r[call] = append(r[call], rule{unix.SECCOMP_RET_ERRNO | uint32(errno), tests})
}

func load(f field) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(f)}
}

func conclude(verdict uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict}
}

// compile looks at the number first, so that Linux can tell which calls need never run the program.
func (r rules) compile() []unix.SockFilter {
	const equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	allow := conclude(unix.SECCOMP_RET_ALLOW)
	program := []unix.SockFilter{load(architecture), {Code: equals, K: auditArchitecture, Jt: 1}, allow, load(callNumber)}
	for _, call := range slices.Sorted(maps.Keys(r)) {
		var body []unix.SockFilter
		for _, rule := range r[call] {
			body = append(body, rule.compile()...)
		}
		body = append(body, allow)
		program = append(program, unix.SockFilter{Code: equals, K: call, Jf: uint8(len(body))})
		program = append(program, body...)
	}
	return append(program, allow)
}

func (r rule) compile() []unix.SockFilter {
	rest := []unix.SockFilter{conclude(r.verdict)}
	for _, t := range slices.Backward(r.tests) {
		rest = append(t.compile(len(rest)), rest...)
	}
	return rest
}

// compile skips so many instructions if the test fails.
func (t test) compile(skip int) (code []unix.SockFilter) {
	if t.minus != callNumber {
		code = append(code, load(t.minus), unix.SockFilter{Code: unix.BPF_MISC | unix.BPF_TAX})
	}
	code = append(code, load(t.value), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask})
	if t.minus != callNumber {
		code = append(code, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_SUB | unix.BPF_X})
	}
	return append(code,
		unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_SUB | unix.BPF_K, K: uint32(t.from)},
		unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K, K: uint32(t.to - t.from), Jt: uint8(skip)})
}
