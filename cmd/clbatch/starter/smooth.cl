// The mean of each sample and its neighbours within radius.
kernel void smooth(global const float *in, global float *out, int n, int radius) {
  int i = get_global_id(0);
  int first = max(i - radius, 0), last = min(i + radius, n - 1);
  float sum = 0;
  for (int k = first; k <= last; k++) sum += in[k];
  out[i] = sum / (last - first + 1);
}
