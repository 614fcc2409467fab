// c = a b, where a is m by k and b is k by n. A work-group makes one TILE by TILE block of c,
// and each of its items makes ROWS values of one column. The sizes need not be multiples of TILE.
kernel __attribute__((reqd_work_group_size(TILE, TILE / ROWS, 1)))
void multiply(global const float *a, global const float *b, global float *c, int m, int k, int n) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1) * ROWS;
  int column = get_global_id(0), row = get_global_id(1) * ROWS;
  float sum[ROWS] = {0};

  for (int first = 0; first < k; first += TILE) {
    for (int r = 0; r < ROWS; r++) {
      a_tile[y + r][x] = row + r < m && first + x < k ? a[(row + r) * k + first + x] : 0;
      b_tile[y + r][x] = first + y + r < k && column < n ? b[(first + y + r) * n + column] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; i++)
      for (int r = 0; r < ROWS; r++) sum[r] += a_tile[y + r][i] * b_tile[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  for (int r = 0; r < ROWS; r++)
    if (row + r < m && column < n) c[(row + r) * n + column] = sum[r];
}
