// An OpenMP program that maps nothing, and fails unless its loops ran on the device.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#pragma omp requires unified_shared_memory

struct node {
  struct node *next;
  long value;
};

enum { n = 20000 };
int squares[n];

int main(void) {
  struct node *head = NULL;
  long *doubled = malloc(n * sizeof *doubled), sum = 0, on_host = 0;
  for (int i = 0; i < n; i++) {
    struct node *node = malloc(sizeof *node);
    *node = (struct node){head, i};
    head = node, doubled[i] = i;
  }
#pragma omp target teams distribute parallel for reduction(+ : on_host)
  for (int i = 0; i < n; i++) {
    doubled[i] *= 2;
    squares[i] = i * i;
    on_host += omp_is_initial_device();
  }
  long *on_stack = &sum;
#pragma omp target
  for (struct node *node = head; node; node = node->next) *on_stack += node->value;
  for (int i = 0; i < n; i++)
    if (doubled[i] != 2 * i || squares[i] != i * i) return printf("element %d is wrong\n", i), 1;
  if (on_host || sum != n * (n - 1L) / 2) return printf("%ld ran on the host, and the sum is %ld\n", on_host, sum), 1;
  puts("ok");
}
