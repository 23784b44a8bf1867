package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/cmd/pumice/internal/gen"
	"github.com/pumice-gpu/pumice/hip/compile"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/atomicfile"
	"github.com/pumice-gpu/pumice/internal/codeobject"
)

type genJob struct {
	targets, compilerFlags []string
	packageName            string
	bundleOnly             bool
}

func genCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gen [flags] FILE...",
		Short: "compile kernels, and write typed Go launchers for them",
		Long: "For go generate. Compiles each HIP or OpenCL C source with the clang that it finds. Beside NAME.hip it\n" +
			"writes the bundle NAME.hipfb, and NAME_hip.go, which embeds that and has a method for each kernel and a\n" +
			"Go struct for each C one. Nothing is written unless every source compiles.",
	}
	var job genJob
	flags := cmd.Flags()
	flags.StringSliceVar(&job.targets, "gpu", nil, "compile for these `GPUS`, such as gfx942,rx7900xtx (default all that clang knows)")
	flags.StringArrayVar(&job.compilerFlags, "cflag", nil, "a `FLAG` for clang, such as -DN=4 or -g; may be repeated")
	flags.StringVar(&job.packageName, "package", "", "the Go package's `NAME` (default that of the files beside the source)")
	flags.BoolVar(&job.bundleOnly, "bundle-only", false, "write no Go file")
	cmd.RunE = interruptibly(job.run)
	return cmd
}

func (j *genJob) run(ctx context.Context, con console, paths []string) error {
	paths, err := j.check(paths)
	if err != nil {
		return err
	}
	if err := j.resolveTargets(ctx); err != nil {
		return err
	}
	var outputs []atomicfile.File
	packages := map[string]*gen.Package{}
	for _, path := range paths {
		folder := filepath.Dir(path)
		if packages[folder] == nil && !j.bundleOnly {
			if packages[folder], err = j.readPackage(folder, paths); err != nil {
				return err
			}
		}
		files, err := j.generate(ctx, con, path, packages[folder])
		if err != nil {
			return err
		}
		outputs = append(outputs, files...)
	}
	return atomicfile.WriteAll(outputs...)
}

// check gives the paths clean, and each once.
func (j *genJob) check(given []string) (paths []string, err error) {
	if len(given) == 0 {
		return nil, usagef("give the sources of some kernels, as in: pumice gen kernels.hip")
	}
	if j.packageName != "" && !token.IsIdentifier(j.packageName) {
		return nil, usagef("--package %q is not a Go name", j.packageName)
	}
	for _, path := range given {
		switch name := filepath.Base(path); {
		case compile.LanguageOf(path) == 0:
			return nil, usagef("%q is not named as a source is: .hip, .cu, .cpp or .cl", path)
		case !j.bundleOnly && (strings.ContainsAny(name[:1], "._") || strings.ContainsAny(name, "\"'`*<>?|:;\\[]\n")):
			return nil, usagef("Go cannot embed a file named after %q; rename it", name)
		case !slices.Contains(paths, filepath.Clean(path)):
			paths = append(paths, filepath.Clean(path))
		}
	}
	return paths, nil
}

func (j *genJob) resolveTargets(ctx context.Context) (err error) {
	var targets []string
	for _, gpu := range j.targets {
		gpu = gpuCount.ReplaceAllString(strings.TrimSpace(gpu), "")
		if product, err := emu.FindProduct(gpu); err == nil {
			gpu = product.GPU.Target.String()
		}
		id, err := codeobject.ParseTargetID(gpu)
		if err != nil {
			return usagef("--gpu: %w", err)
		}
		if !slices.Contains(targets, id.String()) {
			targets = append(targets, id.String())
		}
	}
	j.targets = targets
	if len(targets) == 0 {
		j.targets, err = compile.AllTargets(ctx, compile.Options{})
	}
	return err
}

// launchersPath ends in the source's extension, so that Go never takes the end of its name for a test or a platform.
func launchersPath(source string) string {
	extension := filepath.Ext(source)
	return strings.TrimSuffix(source, extension) + "_" + strings.ToLower(extension[1:]) + ".go"
}

func (j *genJob) readPackage(folder string, sources []string) (*gen.Package, error) {
	var replaced []string
	for _, source := range sources {
		if filepath.Dir(source) == folder {
			replaced = append(replaced, filepath.Base(launchersPath(source)))
		}
	}
	pkg, err := gen.ReadPackage(folder, replaced)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	pkg.Name = cmp.Or(j.packageName, pkg.Name, strings.ToLower(filepath.Base(absolute)))
	if !token.IsIdentifier(pkg.Name) {
		return nil, usagef("%s has no Go file to take the package's name from; give --package", absolute)
	}
	return pkg, nil
}

// generate makes a source's bundle, and its launchers if there is a package for them.
func (j *genJob) generate(ctx context.Context, con console, path string, pkg *gen.Package) ([]atomicfile.File, error) {
	text, err := readLimited(path, compile.MaxSourceBytes, "the limit for a source")
	if err != nil {
		return nil, err
	}
	source := compile.Source{Name: path, Text: text}
	shipped, err := j.bundle(ctx, source, j.targets)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(con.err, shipped.Diagnostics)
	bundle := atomicfile.File{Path: path + "fb", Data: shipped.Code}
	if pkg == nil {
		return []atomicfile.File{bundle}, nil
	}

	// The types come from a build of their own, so that the shipped code need not carry debug information.
	described, err := j.bundle(ctx, source, j.targets[:1], "-g", "-fstandalone-debug")
	if err != nil {
		return nil, err
	}
	kernels, err := describeKernels(described.Code, shipped.Code)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	launchers, err := pkg.Launchers(filepath.Base(path), filepath.Base(bundle.Path), kernels)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []atomicfile.File{bundle, {Path: launchersPath(path), Data: launchers}}, nil
}

// bundle gives the same bytes in any checkout.
func (j *genJob) bundle(ctx context.Context, source compile.Source, targets []string, extra ...string) (compile.Result, error) {
	here, err := os.Getwd()
	if err != nil {
		return compile.Result{}, err
	}
	flags := slices.Concat([]string{"-ffile-prefix-map=" + here + "=."}, j.compilerFlags, extra)
	if compile.LanguageOf(source.Name) == compile.HIP {
		return compile.Compile(ctx, source, compile.Options{Targets: targets, Flags: append(flags, "--offload-compress")})
	}
	var result compile.Result
	var objects []*codeobject.Object
	for _, target := range targets {
		if result, err = compile.Compile(ctx, source, compile.Options{Targets: []string{target}, Flags: flags}); err != nil {
			return result, err
		}
		object, err := codeobject.Parse(result.Code)
		if err != nil {
			return result, err
		}
		objects = append(objects, object)
	}
	result.Code = codeobject.Bundle(objects)
	return result, nil
}

func describeKernels(described, shipped []byte) ([]gen.Kernel, error) {
	first, describedErr := allObjects(described)
	all, shippedErr := allObjects(shipped)
	if err := cmp.Or(describedErr, shippedErr); err != nil {
		return nil, err
	}
	kernels, err := gen.Kernels(first[0], all)
	if err == nil && len(kernels) == 0 {
		return nil, errors.New("it has no kernel; a template needs an explicit instantiation")
	}
	return kernels, err
}

func allObjects(bundle []byte) (objects []*codeobject.Object, err error) {
	file, err := codeobject.Open(bundle)
	if err != nil {
		return nil, err
	}
	for _, target := range file.Targets() {
		selected, err := file.Select(target)
		if err != nil {
			return nil, err
		}
		objects = append(objects, selected...)
	}
	return objects, nil
}
