/* More values are live across the calls than there are registers, so the allocator must evict. */

long observe(long value);

static long mix(long a, long b, int bits) { return ((a << bits) | (a >> (64 - bits))) ^ b; }

long scramble(const long *input, int rounds) {
  long a = input[0], b = input[1], c = input[2], d = input[3], e = input[4];
  long f = input[5], g = input[6], h = input[7], i = input[8], j = input[9];
  for (int round = 0; round < rounds; round++) {
    a = mix(a, j, 7) + observe(b);
    b = mix(b, a, 11) * c;
    c = mix(c, d, 13) - e;
    d = mix(d, f, 17) + observe(g);
    if (a & 1) {
      e = mix(e, h, 19) / (i | 1);
      f = mix(f, e, 23) + j;
    }
    g = mix(g, a, 29) ^ observe(h + i);
    h += c * d;
    i -= e + f;
    j ^= g + h;
  }
  return a + b + c + d + e + f + g + h + i + j;
}
