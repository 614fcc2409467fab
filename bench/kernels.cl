// Inputs are whole numbers below 2^22, so the result is exact on every device.
kernel void scale(global const float *in, global float *out) {
    size_t i = get_global_id(0);
    out[i] = in[i] * 2.0f + 1.0f;
}

// Takes time in proportion to rounds. The seed is odd, so x is never 0; but the compiler cannot
// know that, and so every work-item does the work although only 64 keep their result.
kernel void spin(global uint *out, uint seed, uint rounds) {
    uint id = get_global_id(0);
    uint x = seed + 2 * id;
    for (uint r = 0; r < rounds; r++)
        x = x * 1664525u + 1013904222u;
    if (id < 64 || x == 0)
        out[id % 64] += x;
}
