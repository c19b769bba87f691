// Decides which commands to carry out, and answers them. Nothing here needs an Arduino.
#pragma once
#include <stdint.h>

namespace commands {

void announce();
void obey(const uint8_t *body, uint8_t length, uint32_t now);

// Reports a job when it has ended.
void update(uint32_t now);

}  // namespace commands
