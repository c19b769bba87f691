// The L298N. Motors run only for a given time, then brake, then rest.
#pragma once
#include <stdint.h>

namespace motors {

void begin(uint32_t now);

// Duties are signed, and a wheel with none is held still. Only when not busy.
void drive(int16_t left, int16_t right, uint16_t duration_ms, uint32_t now);

void brake(uint32_t now);
void update(uint32_t now);

// Driving or braking.
bool busy();

uint16_t driven_ms();

}  // namespace motors
