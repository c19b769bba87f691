// The serial port, and the token that ties a move to this boot.
#pragma once
#include <stdint.h>

namespace port {

void begin();

// Drops the frame if it would have to wait for room. The host asks again.
void send(const void *body, uint8_t length);

// Never 0, and unlike the tokens of the boots before. Call it once.
uint16_t new_token();

}  // namespace port
