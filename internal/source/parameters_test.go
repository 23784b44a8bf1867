package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/internal/source"
)

func spell(t *source.Type) string {
	if t.Kind == source.Pointer {
		return "*" + spell(t.Element())
	}
	return fmt.Sprintf("%v/%d", t, t.Size)
}

// The symbols are clang's.
func TestMangledParameters(t *testing.T) {
	for symbol, want := range map[string][]string{
		"_Z1kifPKfPd":                         {"int/4", "float/4", "*float/4", "*double/8"},
		"_Z1kIDF16_EvPT_S0_":                  {"*_Float16/2", "_Float16/2"},
		"_Z1kP6__halfPK7__half2P4Node":        {"*__half/2", "*__half2/4", "*Node/0"},
		"_Z1kP15HIP_vector_typeIfLj3EEPDv3_f": {"*float[3]/12", "*float[3]/16"},
		"_Z1kIJifEEvDpT_":                     {"int/4", "float/4"},
		"saxpy":                               nil,
	} {
		var got []string
		for _, p := range source.MangledParameters(symbol) {
			got = append(got, spell(p.Type))
		}
		assert.Equal(t, want, got, symbol)
	}
}

func TestOpenCLType(t *testing.T) {
	for name, want := range map[string]string{"uint": "uint/4", "float3*": "*float3/16", "half8": "half8/16", "real*": "*real/0"} {
		assert.Equal(t, want, spell(source.OpenCLType(name)))
	}
}

func FuzzParameters(f *testing.F) {
	f.Add("_Z1kP15HIP_vector_typeIfLj3EEPDv3_f")
	f.Add("float4*")
	f.Add(" ")
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range append(source.MangledParameters(text), source.Parameter{Type: source.OpenCLType(text)}) {
			assert.True(t, p.Type.String() != "" || strings.TrimSpace(text) == "", "a type has no spelling")
		}
	})
}
