// The value between cells, blended from the four around it.
float level(global const float *plane, float2 at, int size) {
  float2 corner = floor(at), f = at - corner;
  int2 a = (convert_int2(corner) + size) % size, b = (a + 1) % size;
  return mix(mix(plane[a.y * size + a.x], plane[a.y * size + b.x], f.x),
             mix(plane[b.y * size + a.x], plane[b.y * size + b.x], f.x), f.y);
}

// Draws v as a glossy relief, lit from the top left. The hue, from 0 to 1, turns with the height.
kernel void paint(global const float *now, global uchar *picture, int size, int zoom, float hue) {
  int x = get_global_id(0), y = get_global_id(1);
  global const float *v = now + size * size;
  float2 at = (float2)(x, y) / zoom, dx = {1, 0}, dy = {0, 1};
  float height = smoothstep(0.0f, 0.36f, level(v, at, size));
  float3 normal = normalize((float3)(level(v, at - dx, size) - level(v, at + dx, size),
                                     level(v, at - dy, size) - level(v, at + dy, size), 0.16f));
  float light = max(dot(normal, (float3)(-0.4f, -0.5f, 0.768f)), 0.0f);

  float3 tint = 0.55f + 0.45f * cospi(2 * (hue + 0.25f * (height - 0.6f) - (float3)(0, 1, 2) / 3));
  float3 colour = mix((float3)(0.03f, 0.04f, 0.10f), tint, height) * (0.35f + 0.85f * light);
  colour += 0.6f * height * pown(light, 24);
  vstore3(convert_uchar3_sat_rte(255 * colour), y * size * zoom + x, picture);
}
