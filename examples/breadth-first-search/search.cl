// One item an edge. Items that reach the same node all write the same value, so no atomics are needed.
kernel void advance(global const int2 *edges, global int *hops, global int *changed, int depth) {
  int2 edge = edges[get_global_id(0)];
  if (hops[edge.y] == depth) edge = edge.yx; // edges go both ways
  if (hops[edge.x] == depth && hops[edge.y] < 0) {
    hops[edge.y] = depth + 1;
    *changed = 1;
  }
}
