/* Compress the standard input, expand it again, and fail if it has changed. */
#include <stdio.h>
#include <string.h>

#include "zlib.h"

enum { ROOM = 4 << 20, ROUNDS = 4 };
static Bytef text[ROOM], packed[ROOM], back[ROOM];

int main(void) {
  uLong length = fread(text, 1, ROOM, stdin);
  for (int round = 0; round < ROUNDS; round++) {
    uLongf packed_length = ROOM, back_length = ROOM;
    if (compress(packed, &packed_length, text, length) != Z_OK) return 1;
    if (uncompress(back, &back_length, packed, packed_length) != Z_OK) return 1;
    if (back_length != length || memcmp(text, back, length)) return 1;
  }
}
