/* Compress the standard input, expand it again, and fail if it has changed. */
#include <stdio.h>
#include <string.h>

#include "bzlib.h"

enum { ROOM = 4 << 20, ROUNDS = 2 };
static char text[ROOM], packed[ROOM], back[ROOM];

/* The library's tables lie in files of their own, which its database leaves out. */
#include "crctable.c"
#include "randtable.c"

int main(void) {
  unsigned length = fread(text, 1, ROOM, stdin);
  for (int round = 0; round < ROUNDS; round++) {
    unsigned packed_length = ROOM, back_length = ROOM;
    if (BZ2_bzBuffToBuffCompress(packed, &packed_length, text, length, 9, 0, 0)) return 1;
    if (BZ2_bzBuffToBuffDecompress(back, &back_length, packed, packed_length, 0, 0)) return 1;
    if (back_length != length || memcmp(text, back, length)) return 1;
  }
}
