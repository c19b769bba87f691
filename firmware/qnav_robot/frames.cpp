#include "frames.h"

#include <string.h>

namespace frames {

// The CRC-32 of zlib and Ethernet. A 16-bit one would pass a damaged move about once in 65,000.
static uint32_t crc32(const uint8_t *bytes, uint8_t length) {
  uint32_t crc = 0xFFFFFFFF;
  while (length--) {
    crc ^= *bytes++;
    for (uint8_t bit = 0; bit < 8; ++bit) crc = crc & 1 ? (crc >> 1) ^ 0xEDB88320 : crc >> 1;
  }
  return ~crc;
}

void write_tail(const uint8_t *body, uint8_t length, uint8_t *tail) {
  const uint32_t crc = crc32(body, length);
  memcpy(tail, &crc, sizeof crc);
  tail[FRAME_TAIL - 2] = length;
  tail[FRAME_TAIL - 1] = FRAME_END;
}

uint8_t Parser::take(uint8_t byte) {
  memmove(recent_, recent_ + 1, MAX_FRAME - 1);
  recent_[MAX_FRAME - 1] = byte;
  if (filled_ < MAX_FRAME) ++filled_;

  const uint8_t length = recent_[MAX_FRAME - 2];
  if (byte != FRAME_END || length < MIN_BODY || length > filled_ - FRAME_TAIL) return 0;
  body_ = recent_ + MAX_BODY - length;
  uint8_t tail[FRAME_TAIL];
  write_tail(body_, length, tail);
  return memcmp(tail, body_ + length, FRAME_TAIL) ? 0 : length;
}

}  // namespace frames
