// An OpenMP program that fails unless its loop ran on the device.
#include <omp.h>
#include <stdio.h>

enum { n = 20000 };
static int squares[n];

int main(void) {
  int on_host = 0;
  long sum = 0, want = 0;
#pragma omp target teams distribute parallel for map(from : squares) reduction(+ : sum, on_host)
  for (int i = 0; i < n; i++) {
    squares[i] = i * i;
    sum += squares[i];
    on_host += omp_is_initial_device();
  }
  for (int i = 0; i < n; i++) {
    if (squares[i] != i * i) return printf("squares[%d] is %d\n", i, squares[i]), 1;
    want += i * i;
  }
  if (on_host) return printf("%d iterations ran on the host\n", on_host), 1;
  if (sum != want) return printf("the sum is %ld, not %ld\n", sum, want), 1;
  puts("ok");
}
