// The share of the light that passed the sample. A dead pixel gives 0, which the median mends.
kernel void correct(global const ushort *raw, global const ushort *dark, global const ushort *flat,
                    global float *corrected) {
  size_t i = get_global_id(0);
  float signal = raw[i] - dark[i], light = flat[i] - dark[i];
  corrected[i] = light > 0 ? signal / light : 0;
}

kernel void median3x3(read_only image2d_t in, sampler_t edges, global float *out) {
  int x = get_global_id(0), y = get_global_id(1);
  float v[9];
  for (int i = 0; i < 9; i++) v[i] = read_imagef(in, edges, (int2)(x + i % 3 - 1, y + i / 3 - 1)).x;

  // Put the five smallest in order: the last of them is the median.
  for (int i = 0; i < 5; i++)
    for (int j = i + 1; j < 9; j++) {
      float low = fmin(v[i], v[j]);
      v[j] = fmax(v[i], v[j]);
      v[i] = low;
    }
  out[y * get_image_width(in) + x] = v[4];
}
