kernel void arrange(global const uchar *tiles, global uchar *poster, int side, int columns) {
  size_t x = get_global_id(0), y = get_global_id(1), tile = get_global_id(2);
  size_t left = tile % columns * side, top = tile / columns * side;
  vstore3(vload3((tile * side + y) * side + x, tiles), (top + y) * columns * side + left + x, poster);
}
