/* Few enough calls that every way to inline them can be tried. */

static int clamp(int value, int low, int high) {
  if (value < low)
    return low;
  return value > high ? high : value;
}

static int blend(int from, int to, int share) {
  int step = (to - from) * share / 256;
  return clamp(from + step, 0, 255);
}

static int grey(int colour) {
  return ((colour >> 16 & 255) * 77 + (colour >> 8 & 255) * 150 + (colour & 255) * 29) >> 8;
}

int fade(int colour, int share) { return blend(colour, 0, share); }

int tint(int colour, int share) { return blend(colour, 200, share); }

int contrast(int ink, int paper) {
  int light = grey(paper);
  return light - grey(ink);
}
