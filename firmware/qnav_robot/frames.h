// A frame is a body, its CRC-32, its length and an end byte. Nothing here needs an Arduino.
#pragma once
#include "protocol.h"

namespace frames {

constexpr uint8_t MAX_FRAME = MAX_BODY + FRAME_TAIL;

// Writes the FRAME_TAIL bytes that follow a body.
void write_tail(const uint8_t *body, uint8_t length, uint8_t *tail);

// Looks back from each end byte, so junk or half a frame never holds up the frame behind it.
class Parser {
 public:
  // The length of the body whose frame this byte ends, or 0.
  uint8_t take(uint8_t byte);
  const uint8_t *body() const { return body_; }

 private:
  uint8_t recent_[MAX_FRAME] = {};  // the newest last
  uint8_t filled_ = 0;
  const uint8_t *body_ = nullptr;
};

}  // namespace frames
