// Runs a random kernel's LLVM IR for the GPU on the CPU, with a thread for each work-item. These are the AMDGPU
// intrinsics that the miscompiled kernels call. Those between lanes are only ever called by a whole workgroup.

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#define INTRINSIC(name) __asm__("amdgcn." name)

void KERNEL(const void *in, void *out);

static _Alignas(32) char in[INPUT_BYTES], out[OUTPUT_BYTES];
static void *arguments[] = {in, out};
static pthread_barrier_t meeting;
static uint32_t group;
static _Thread_local uint32_t item;

void *kernarg(void) INTRINSIC("kernarg.segment.ptr");
void *kernarg(void) { return arguments; }
uint32_t group_id(void) INTRINSIC("workgroup.id.x");
uint32_t group_id(void) { return group; }
uint32_t item_id(void) INTRINSIC("workitem.id.x");
uint32_t item_id(void) { return item; }
uint32_t lanes(void) INTRINSIC("wavefrontsize");
uint32_t lanes(void) { return LANES; }
void *flat(void *p) INTRINSIC("addrspacecast.nonnull.p0.p5");
void *flat(void *p) { return p; }

float reciprocal(float a) INTRINSIC("rcp.f32");
float reciprocal(float a) { return 1 / a; }
float mad(float a, float b, float c) INTRINSIC("fmad.ftz.f32");
float mad(float a, float b, float c) { return a * b + c; }
uint32_t mul_u24(uint32_t a, uint32_t b) INTRINSIC("mul.u24.i32");
uint32_t mul_u24(uint32_t a, uint32_t b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
uint64_t mul_u24_wide(uint32_t a, uint32_t b) INTRINSIC("mul.u24.i64");
uint64_t mul_u24_wide(uint32_t a, uint32_t b) { return (uint64_t)(a & 0xFFFFFF) * (b & 0xFFFFFF); }
uint32_t mul_i24(uint32_t a, uint32_t b) INTRINSIC("mul.i24.i32");
uint32_t mul_i24(uint32_t a, uint32_t b) { return (int64_t)((int32_t)(a << 8) >> 8) * ((int32_t)(b << 8) >> 8); }

// LLVM calls this to narrow to bf16, and GCC 12's library lacks it. The result is in a vector register's low half.
float __truncsfbf2(float a) {
    uint32_t bits = __builtin_bit_cast(uint32_t, a);
    return __builtin_bit_cast(float, a != a ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

void barrier(void) INTRINSIC("s.barrier");
void barrier(void) { pthread_barrier_wait(&meeting); }
void barrier_signal(int id) INTRINSIC("s.barrier.signal");
void barrier_signal(int id) {}
void barrier_wait(short id) INTRINSIC("s.barrier.wait");
void barrier_wait(short id) { barrier(); }

// exchange offers a value, and returns that of a lane of the wave. A lane that the workgroup lacks offers zero.
static uint32_t exchange(uint32_t value, uint32_t lane) {
    static uint32_t offers[BLOCK + LANES];
    offers[item] = value;
    barrier();
    value = offers[item / LANES * LANES + lane % LANES];
    barrier();
    return value;
}

uint32_t permute(uint32_t address, uint32_t value) INTRINSIC("ds.bpermute");
uint32_t permute(uint32_t address, uint32_t value) { return exchange(value, address / 4); }
uint32_t swizzle(uint32_t value, uint32_t masks) INTRINSIC("ds.swizzle");
uint32_t swizzle(uint32_t value, uint32_t masks) { return exchange(value, item ^ masks >> 10); }

uint64_t ballot(uint8_t vote) INTRINSIC("ballot.i64");
uint64_t ballot(uint8_t vote) {
    uint64_t votes = 0;
    for (int lane = 0; lane < LANES; lane++) votes |= (uint64_t)exchange(vote & 1, lane) << lane;
    return votes;
}
uint32_t ballot32(uint8_t vote) INTRINSIC("ballot.i32");
uint32_t ballot32(uint8_t vote) { return ballot(vote); }

uint32_t dpp(uint32_t old, uint32_t value, uint32_t control, int rows, int banks, uint8_t zero) INTRINSIC("update.dpp.i32");
uint32_t dpp(uint32_t old, uint32_t value, uint32_t control, int rows, int banks, uint8_t zero) {
    enum { ROW_SHL = 0x100, ROW_SHR = 0x110 };
    if (control < ROW_SHL) return exchange(value, (item & ~3) + (control >> item % 4 * 2 & 3));
    uint32_t from = control < ROW_SHR ? item + control % 16 : item - control % 16;
    value = exchange(value, from);
    return from / 16 == item / 16 ? value : zero & 1 ? 0 : old;
}

static void *work(void *id) {
    item = (uintptr_t)id;
    KERNEL(in, out);
    return NULL;
}

int main(void) {
    if (fread(in, sizeof in, 1, stdin) != 1 || pthread_barrier_init(&meeting, NULL, BLOCK)) return 1;
    for (group = 0; group < GROUPS; group++) {
        pthread_t threads[BLOCK];
        for (uintptr_t i = 0; i < BLOCK; i++)
            if (pthread_create(&threads[i], NULL, work, (void *)i)) return 1;
        for (int i = 0; i < BLOCK; i++) pthread_join(threads[i], NULL);
    }
    return fwrite(out, sizeof out, 1, stdout) != 1;
}
