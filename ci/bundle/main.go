// Bundle compiles a HIP source for every supported target into a compressed bundle beside it: NAME.hip
// gives NAME.hipfb. It is for go generate, so it pins the compiler and uses no ROCm.
//
//	bundle NAME.hip [CLANG-FLAG...]
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/pumice-gpu/pumice/hip/compile"
	"github.com/pumice-gpu/pumice/internal/chip"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: bundle NAME.hip [CLANG-FLAG...]")
	}
	name := os.Args[1]
	text, err := os.ReadFile(name)
	if err != nil {
		log.Fatal(err)
	}
	here, err := os.Getwd() // which an included file's __FILE__ must not show
	if err != nil {
		log.Fatal(err)
	}
	result, err := compile.Compile(context.Background(), compile.Source{Name: name, Text: text}, compile.Options{
		Targets: targets(),
		Flags:   append([]string{"--offload-compress", "-Werror", "-fmacro-prefix-map=" + here + "=."}, os.Args[2:]...),
		Clang:   "clang-22", ROCm: compile.None, Cache: compile.None,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprint(os.Stderr, result.Diagnostics)
	if err := os.WriteFile(name+"fb", result.Code, 0o666); err != nil {
		log.Fatal(err)
	}
}

// targets cover every chip.
func targets() (generics []string) {
	for _, c := range chip.References() {
		generics = append(generics, c.Generic)
	}
	return slices.Compact(generics)
}
