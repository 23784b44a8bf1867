//go:build linux

package main

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Whole suites take days, so these functions say which cases are small enough for a sample, and sort them into the
// groups that it draws from evenly. docs/libraries.md states the bounds.

func groupIf(small bool, group string) string {
	if !small {
		return ""
	}
	return group
}

var digits = regexp.MustCompile(`\d+`)

// numbers returns the whole numbers in a text.
func numbers(text string) []float64 {
	var list []float64
	for _, match := range digits.FindAllString(text, -1) {
		n, _ := strconv.ParseFloat(match, 64)
		list = append(list, n)
	}
	return list
}

// product multiplies sizes, with none counted as less than 1.
func product(sizes []float64) float64 {
	p := 1.0
	for _, size := range sizes {
		p *= max(1, size)
	}
	return p
}

// bySuite is the name of the GoogleTest suite.
func bySuite(c testCase) string {
	name, _, _ := strings.Cut(c.name, ".")
	return name
}

func isQuick(category string) bool {
	return category == "quick" || category == "pre_checkin" || category == "smoke"
}

var rocblasUnsampled = regexp.MustCompile(`bad_arg|solutions|thread|multiheaded|logging`)

// rocblasGroup reads struct Arguments of rocBLAS 7.2.4.
func rocblasGroup(r record, _ string) string {
	function, category := r.text(0), r.text(128)
	m, n, k, batches := r.int64(344), r.int64(352), r.int64(360), r.int64(432)
	leading := max(r.int64(384), r.int64(392), r.int64(400), r.int64(408))
	alphaIsZero := r.int64(256) == 0 && r.int64(264) == 0
	if batches < 1 || batches > 5 || min(m, n, k) < 2 || max(m, n, k) < 10 || max(m, n, k) > 260 || leading > 2100 ||
		alphaIsZero || !isQuick(category) || rocblasUnsampled.MatchString(function) {
		return ""
	}
	if function == "gemm" || function == "gemm_ex" {
		// These are the hand-written kernels, so each of their types and sizes counts as a function.
		types := r[480:500]
		return fmt.Sprintf("%s %x %d", function, []byte(types), max(m, n, k)/16)
	}
	return function
}

// hipblasltGroup reads struct Arguments of hipBLASLt 7.2.4.
func hipblasltGroup(r record, target string) string {
	function, name, category := r.text(0), r.text(64), r.text(128)
	m, n, k, batches := r.int64(1552), r.int64(1808), r.int64(2064), r.int32(3600)
	solutions, triesAllSolutions, managed := r.int32(3620), r.int32(3784) == 1, r[3756] != 0
	if function != "matmul" || !isQuick(category) || min(m, n, k) < 8 || max(m, n, k) > 260 || batches > 4 ||
		solutions < 0 || solutions > 3 || triesAllSolutions {
		return ""
	}
	namesTarget := func(pattern string) bool {
		matched, _ := regexp.MatchString(pattern, strings.TrimPrefix(target, "gfx"))
		return matched
	}
	only, except := r.text(3660), r.text(3676)
	return groupIf(namesTarget(only) && (except == "" || !namesTarget(except)), fmt.Sprint(name, managed, r.int32(3624), r.int32(3628), r.int32(3636)))
}

// rocsparseGroup reads struct Arguments of rocSPARSE 7.2.4.
func rocsparseGroup(r record, _ string) string {
	m, n, k := r.int32(0), r.int32(4), r.int32(8)
	block := max(r.int32(16), r.int32(20), r.int32(24), r.int32(28), r.int32(32))
	file, function, category := r.text(437), r.text(565), r.text(693)
	// A size that the function does not have is -1. Debian ships none of the matrices that are read from files.
	return groupIf(isQuick(category) && file == "*" && !strings.Contains(function, "bad_arg") && !strings.Contains(function, "extra") &&
		m >= 10 && n != 0 && k != 0 && max(m, n, k) <= 600 && max(m, n, k)*block <= 2000, function)
}

// Debian does not ship the sparse matrices that these cases read.
var rocsolverNeedsFiles = regexp.MustCompile(`CSRRF_(ANALYSIS|WORKFLOW|REFACT|SOLVE)`)

// rocsolverGroup leaves out the cases with a negative or a tiny size, which test the checks of arguments.
func rocsolverGroup(c testCase) string {
	sizes := numbers(c.param)
	return groupIf(strings.HasPrefix(c.name, "checkin_lapack/") && !rocsolverNeedsFiles.MatchString(c.name) && !strings.Contains(c.param, "-1") &&
		len(sizes) > 0 && sizes[0] >= 10 && slices.Max(sizes) <= 100, bySuite(c))
}

// rocfftSampled has few lengths, because each needs kernels of its own, which take seconds to compile.
var rocfftSampled = regexp.MustCompile(`/accuracy_test\.vs_fftw/[a-z_]+_len_(27|64|8192|16_16)_[a-z]+_[io]p_batch_\d{1,2}_`)

func rocfftGroup(c testCase) string {
	if match := rocfftSampled.FindStringSubmatch(c.name); match != nil {
		return match[1]
	}
	return ""
}

// rocrandUnsampled has the cases that seed thousands of Mersenne twisters, or draw far more numbers than the rest.
var rocrandUnsampled = regexp.MustCompile(`mt19937_prng|uniform\w*_range|ExternalDiscrete`)

func rocrandGroup(c testCase) string {
	return groupIf(!rocrandUnsampled.MatchString(c.id()), path.Base(c.program))
}

var (
	rocprimUnsampled = regexp.MustCompile(`Large|128Bits|lookback_reproducibility`)
	rocprimWhole     = regexp.MustCompile(`test_device_(?:\w*(scan|sort))?`)
)

// rocprimGroup has only three groups for the algorithms over a whole device, whose cases go up to millions of elements.
func rocprimGroup(c testCase) string {
	group := path.Base(c.program)
	if match := rocprimWhole.FindStringSubmatch(group); match != nil {
		group = "device " + match[1]
	}
	return groupIf(!rocprimUnsampled.MatchString(c.id()), group)
}

// thrustSampled has the programs of the main algorithms. There are about 170, and each takes seconds to load its kernels.
var thrustSampled = strings.Fields(`binary_search copy fill functional gather merge partition reduce reduce_by_key remove
	replace scan scatter set_intersection sort sort_by_key transform unique vector`)

var thrustUnsampled = regexp.MustCompile(`Host|Dispatch|Big|Large`)

// thrustGroup leaves out the cases that never reach the GPU, and those that ignore --sizes. A name that ends in Device
// is one short example. The others launch thousands of kernels, for many sizes and types, so they share one group.
func thrustGroup(program, name string) string {
	if strings.HasSuffix(name, "Device") {
		return groupIf(!thrustUnsampled.MatchString(name), program)
	}
	return groupIf(!thrustUnsampled.MatchString(name), "many sizes")
}

var rocwmmaShape = regexp.MustCompile(`\), \(\d+, \d+\), \(([\d, ]+)\)`)

func rocwmmaGroup(c testCase) string {
	match := rocwmmaShape.FindStringSubmatch(c.param)
	if match == nil {
		return ""
	}
	sizes := numbers(match[1])
	return groupIf(product(sizes) <= 1<<22 && (len(sizes) > 2 || product(sizes) <= 1<<16), path.Base(c.program))
}

var (
	miopenFamily = regexp.MustCompile(`^(?:Smoke|Full)\w*/GPU_(\w+)_[A-Z0-9]+\.`)
	// These print their parameters as bytes or as commands. Only the first kind is known to be small.
	miopenSmall   = regexp.MustCompile(`TernaryTensorOps|Op4dTensor|_Mha|VecAdd`)
	miopenOpaque  = regexp.MustCompile(`\d\d-byte object|"`)
	miopenNoSizes = regexp.MustCompile(`Devs:.*Tolerances:\([^)]*\)|\d+\.\d+|<[^>]*>`)
)

// miopenGroup bounds the product of the four largest numbers among a case's parameters.
func miopenGroup(c testCase) string {
	match := miopenFamily.FindStringSubmatch(c.name)
	if match == nil {
		return ""
	}
	sizes := numbers(miopenNoSizes.ReplaceAllString(c.param, ""))
	slices.Sort(sizes)
	small := len(sizes) > 0 && !miopenOpaque.MatchString(c.param) && product(sizes[max(0, len(sizes)-4):]) <= 1<<19
	return groupIf(small || miopenSmall.MatchString(match[1]), match[1])
}

var rcclSampled = regexp.MustCompile(`^(AllGather|AllReduce|AllToAll|Broadcast|Gather|Reduce|ReduceScatter|Scatter)\.(OutOf|In)Place`)

func rcclGroup(c testCase) string { return groupIf(rcclSampled.MatchString(c.name), bySuite(c)) }

// rocrUnsampled has the cases that keep the host busy for long: 2³¹ calls of hsa_init, four threads that spin in turn,
// and benchmarks of large copies.
var rocrUnsampled = regexp.MustCompile(`Max_Reference_Count|Queue_CAS_Write_Index|Memory_Async_Copy`)

func rocrGroup(c testCase) string { return groupIf(!rocrUnsampled.MatchString(c.name), bySuite(c)) }
