package gen

import (
	"go/token"
	"go/types"
	"strconv"
	"strings"
	"unicode"

	"github.com/ianlancetaylor/demangle"
)

// exported turns layer_norm, layerNorm or LAYER_NORM into LayerNorm. It gives "" for a name without letters or digits.
func exported(name string) string {
	var joined []rune
	isShouted := name == strings.ToUpper(name)
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if isShouted {
			word = strings.ToLower(word)
		}
		letters := []rune(word)
		joined = append(append(joined, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	if len(joined) > 0 && !unicode.IsUpper(joined[0]) {
		return "X" + string(joined)
	}
	return string(joined)
}

func unexported(name string) string {
	letters := []rune(exported(name))
	if len(letters) > 0 {
		letters[0] = unicode.ToLower(letters[0])
	}
	return string(letters)
}

// A scope is the names that are taken.
type scope map[string]bool

// claim takes a name, with a number after it if there is need.
func (s scope) claim(name string, suffixes ...string) string {
	isTaken := func(name string) bool {
		for _, suffix := range suffixes {
			if s[name+suffix] {
				return true
			}
		}
		return s[name] || token.IsKeyword(name)
	}
	unique := name
	for n := 2; isTaken(unique); n++ {
		unique = name + strconv.Itoa(n)
	}
	s[unique] = true
	for _, suffix := range suffixes {
		s[unique+suffix] = true
	}
	return unique
}

// parameterName keeps clear of the names that a launcher's own text uses.
func parameterName(name string, index int) string {
	switch name := unexported(name); {
	case name == "":
		return "arg" + strconv.Itoa(index+1)
	case token.IsKeyword(name), types.Universe.Lookup(name) != nil, name == "hip", name == "hw", name == "kernels", name == "stream", name == "shape":
		return name + "Arg"
	default:
		return name
	}
}

// kernelNames gives each kernel its own name, with its template arguments. Overloads also get their parameters' types.
func kernelNames(kernels []Kernel) (names []string) {
	counts := map[string]int{}
	for _, k := range kernels {
		name := demangle.Filter(k.symbol, demangle.NoParams)
		names = append(names, exported(strings.ReplaceAll(name, "(anonymous namespace)", "")))
		counts[names[len(names)-1]]++
	}
	for i, k := range kernels {
		if counts[names[i]] > 1 {
			for _, p := range k.parameters {
				names[i] += exported(p.Type.String())
			}
		}
		if names[i] == "" {
			names[i] = "Kernel"
		}
	}
	return names
}
