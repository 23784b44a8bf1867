// Some of rocSPARSE's precompiled kernels against plain loops. The numbers are small integers, so sums are exact.
#include "check.h"

#include <rocsparse/rocsparse.h>

#include <random>

#define SPARSE(call) CHECK((call) == rocsparse_status_success)

int main() {
  // A lower triangular matrix with ones on its diagonal, and rows of very different lengths.
  const int n = 1000, width = 20;
  std::mt19937 random(1);
  std::vector<int> starts{0}, rows, columns;
  std::vector<double> values, dense(n * width), product(n * width);
  for (double &x : dense) x = int(random() % 9) - 4;
  for (int row = 0; row < n; row++) {
    for (int column = 0; column <= row; column++) {
      if (column < row && random() % (row % 50 ? 60 : 2)) continue;
      rows.push_back(row), columns.push_back(column), values.push_back(column == row ? 1 : int(random() % 7) - 3);
      for (int j = 0; j < width; j++) product[j * n + row] += values.back() * dense[j * n + column];
    }
    starts.push_back(columns.size());
  }
  const int nonzeros = values.size();
  const std::vector<double> x(dense.begin(), dense.begin() + n), y(product.begin(), product.begin() + n);
  const double one = 1, zero = 0;
  int *d_starts = upload(starts), *d_columns = upload(columns), *d_rows = upload(std::vector<int>(nonzeros));
  double *d_values = upload(values), *d_dense = upload(dense);
  auto fresh = [] { return upload(std::vector<double>(n * width)); };

  rocsparse_handle handle;
  rocsparse_mat_descr matrix;
  rocsparse_mat_info info;
  const rocsparse_operation plain = rocsparse_operation_none;
  SPARSE(rocsparse_create_handle(&handle));
  SPARSE(rocsparse_create_mat_descr(&matrix));
  SPARSE(rocsparse_create_mat_info(&info));

  SPARSE(rocsparse_dcsrmv_analysis(handle, plain, n, n, nonzeros, matrix, d_values, d_starts, d_columns, info));
  for (rocsparse_mat_info analysis : {rocsparse_mat_info(), info}) {
    double *out = fresh();
    SPARSE(rocsparse_dcsrmv(handle, plain, n, n, nonzeros, &one, matrix, d_values, d_starts, d_columns, analysis, d_dense, &zero, out));
    CHECK(download(out, n) == y);
  }

  SPARSE(rocsparse_csr2coo(handle, d_starts, nonzeros, n, d_rows, rocsparse_index_base_zero));
  CHECK(download(d_rows, nonzeros) == rows);
  double *out = fresh();
  SPARSE(rocsparse_dcoomv(handle, plain, n, n, nonzeros, &one, matrix, d_values, d_rows, d_columns, d_dense, &zero, out));
  CHECK(download(out, n) == y);

  out = fresh();
  SPARSE(rocsparse_dcsrmm(handle, plain, plain, n, width, n, nonzeros, &one, matrix, d_values, d_starts, d_columns, d_dense, n, &zero, out, n));
  CHECK(download(out, n * width) == product);

  // In the triangular solve, each wave spins until the rows that it needs are done.
  size_t bytes;
  SPARSE(rocsparse_dcsrsv_buffer_size(handle, plain, n, nonzeros, matrix, d_values, d_starts, d_columns, info, &bytes));
  char *storage = upload(std::vector<char>(bytes));
  SPARSE(rocsparse_dcsrsv_analysis(handle, plain, n, nonzeros, matrix, d_values, d_starts, d_columns, info,
                                   rocsparse_analysis_policy_force, rocsparse_solve_policy_auto, storage));
  out = fresh();
  SPARSE(rocsparse_dcsrsv_solve(handle, plain, n, nonzeros, &one, matrix, d_values, d_starts, d_columns, info, upload(y), out,
                                rocsparse_solve_policy_auto, storage));
  CHECK(download(out, n) == x);
  std::puts("ok");
}
