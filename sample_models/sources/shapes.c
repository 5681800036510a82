/* Helpers of several sizes, with few callers or many: no one limit on cost suits them all. */

struct box {
  int left, top, right, bottom;
};

void plot(int x, int y, int colour);

static int area(const struct box *box) {
  return (box->right - box->left) * (box->bottom - box->top);
}

static int holds(const struct box *box, int x, int y) {
  return x >= box->left && x < box->right && y >= box->top && y < box->bottom;
}

static void move(struct box *box, int x, int y) {
  box->left += x;
  box->right += x;
  box->top += y;
  box->bottom += y;
}

static int grey(int colour) {
  return ((colour >> 16 & 255) * 77 + (colour >> 8 & 255) * 150 + (colour & 255) * 29) >> 8;
}

static int distance(int x, int y) { return (x < 0 ? -x : x) + (y < 0 ? -y : y) + (x * y >> 4); }

static void dot(int x, int y, int colour) {
  if (x >= 0 && y >= 0)
    plot(x * 2 + 1, y * 2 + 1, colour);
}

int is_larger(const struct box *one, const struct box *other) { return area(one) > area(other); }

int touches(const struct box *one, const struct box *other) {
  return holds(one, other->left, other->top) || holds(one, other->right, other->bottom);
}

void scroll(struct box *box, int lines) { move(box, 0, lines * 16); }

void indent(struct box *box, int columns) { move(box, columns * 8, 0); }

int contrast(int ink, int paper) { return grey(ink) - grey(paper); }

int reach(const struct box *box) {
  return distance(box->left, box->top) + distance(box->right, box->bottom);
}

void corners(const struct box *box, int colour) {
  dot(box->left, box->top, colour);
  dot(box->right, box->top, colour);
  dot(box->left, box->bottom, colour);
  dot(box->right, box->bottom, colour);
}

void cross(int x, int y, int colour) {
  dot(x - 1, y, colour);
  dot(x + 1, y, colour);
  dot(x, y - 1, colour);
  dot(x, y + 1, colour);
}
