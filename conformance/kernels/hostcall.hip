// print.hip in clang's other form of printf, which AMD's device library would supply.
#include "print.hip"

static __device__ __attribute__((noinline)) uint64_t call(const uint64_t *words) {
  return __pumice::in_turn([=] { return __pumice::call_host(2, words); });
}

#define LIBRARY extern "C" __device__ __attribute__((used)) uint64_t

LIBRARY __ockl_printf_append_args(uint64_t message, unsigned count, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                                  uint64_t e, uint64_t f, uint64_t g, unsigned last) {
  uint64_t words[8] = {message | count << 5 | last << 1, a, b, c, d, e, f, g};
  return call(words);
}

LIBRARY __ockl_printf_begin(uint64_t) { return __ockl_printf_append_args(1, 1, 0, 0, 0, 0, 0, 0, 0, 0); }

LIBRARY __ockl_printf_append_string_n(uint64_t message, const char *text, uint64_t size, unsigned last) {
  for (uint64_t done = 0; done < size; done += 56) {
    unsigned piece = min(size - done, 56);
    uint64_t words[8] = {message | (piece + 7) / 8 << 5 | (last && done + piece == size) << 1};
    for (unsigned i = 0; i < piece; i++) ((char *)&words[1])[i] = text[done + i];
    message = call(words);
  }
  return message;
}
