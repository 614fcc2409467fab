// The state is two square planes: the food u, then v, which eats it. The edges wrap around.

// All food, but for a ring of seven drops of v. They differ in size, so the pattern is lopsided.
kernel void seed(global float *now, int size) {
  const int2 drops[] = {{8, 3}, {12, 5}, {13, 9}, {10, 13}, {6, 12}, {3, 9}, {4, 5}}; // in 16ths
  int x = get_global_id(0), y = get_global_id(1);
  bool wet = false;
  for (int i = 0; i < 7; i++) {
    int2 d = (int2)(x, y) - drops[i] * size / 16;
    wet |= d.x * d.x + d.y * d.y < 12 + 4 * i;
  }
  now[y * size + x] = wet ? 0.5f : 1.0f;
  now[(size + y) * size + x] = wet ? 0.3f : 0.0f;
}

float laplacian(global const float *plane, int x, int y, int size) {
  int left = x ? x - 1 : size - 1, right = x + 1 < size ? x + 1 : 0;
  global const float *above = plane + (y ? y - 1 : size - 1) * size;
  global const float *row = plane + y * size;
  global const float *below = plane + (y + 1 < size ? y + 1 : 0) * size;
  return 0.2f * (row[left] + row[right] + above[x] + below[x]) +
         0.05f * (above[left] + above[right] + below[left] + below[right]) - row[x];
}

kernel void react(global const float *now, global float *next, int size, float feed, float kill) {
  int x = get_global_id(0), y = get_global_id(1), i = y * size + x, plane = size * size;
  float u = now[i], v = now[plane + i], eaten = u * v * v;
  next[i] = u + laplacian(now, x, y, size) - eaten + feed * (1 - u);
  v += 0.5f * laplacian(now + plane, x, y, size) + eaten - (feed + kill) * v;
  next[plane + i] = v < 1e-9f ? 0 : v; // left to fade into subnormal numbers, v would slow a CPU
}
